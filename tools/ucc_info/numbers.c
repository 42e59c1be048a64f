#include "view.h"

void print_numbers(const json_t *numbers)
{
    size_t count = json_array_size(numbers);
    for (size_t first = 0, end; first < count; first = end) {
        long long start = json_integer_value(json_array_get(numbers, first));
        end = first + 1;
        while (end < count && json_integer_value(json_array_get(numbers, end)) == start + (long long)(end - first))
            end++;
        printf("%s%lld", first ? "," : "", start);
        if (end - first > 1)
            printf("-%lld", start + (long long)(end - first - 1));
    }
    putchar('\n');
}
