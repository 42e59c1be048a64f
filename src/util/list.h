/* Intrusive circular lists. The head is a node that belongs to no item. */
#ifndef TUTTI_UTIL_LIST_H
#define TUTTI_UTIL_LIST_H

#include "util/base.h"

struct list {
    struct list *next, *prev;
};

/* The body may remove `node`, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name that it declares. */
#define list_for_each(node, head)                                                                                      \
    for (struct list *node = (head)->next, *node##_next = node->next; node != (head);                                  \
         node = node##_next, node##_next = node->next)

/* The same over the items of a `type`, whose node is its `member`. */
#define list_for_each_item(type, item, head, member)                                                                   \
    for (type * item, *item##_next = (type *)list_item(head, (head)->next, offsetof(type, member));                    \
         (item = item##_next) &&                                                                                       \
         (item##_next = (type *)list_item(head, item->member.next, offsetof(type, member)), true);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
    return node == head ? NULL : (char *)node - offset;
}

static inline void list_init(struct list *head)
{
    head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->next = head;
    node->prev = head->prev;
    head->prev->next = node;
    head->prev = node;
}

/* Leaves the node an empty list, so removing it again is harmless. */
static inline void list_remove(struct list *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

static inline struct list *list_pop(struct list *head)
{
    struct list *node = head->next;
    head->next = node->next;
    node->next->prev = head;
    list_init(node);
    return node;
}

/* Puts all of `from` before `to`, which may be a head or any node. */
static inline void list_move_all(struct list *to, struct list *from)
{
    while (!list_empty(from))
        list_append(to, list_pop(from));
}

#endif
