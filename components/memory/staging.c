#include "memory/staging.h"

#include "util/log.h"

enum {
    /* An extent is cut into at least four pages, if they can be of a size at which a copy is near its full speed. */
    USUAL_PAGE = 256 * KIB,
    LARGEST_PAGE = MIB,
    SMALLEST_PAGE = 16 * KIB,
    PAGES_AHEAD = 2,
    /* Beyond the first number only pages that are still wanted stay. */
    FEW_PAGES = 8,
    MOST_PAGES = 64,
    MOST_RUNS = 8,
};

struct byte_range {
    size_t start, end;
};

struct page {
    struct list link;
    struct staged *staged;
    struct byte_range span; /* overlaps no other page */
    struct device *device;
    struct scratch pinned;
    uint64_t ready, last; /* fences: before which the host must not touch it, and of its last copy */
    size_t read, written; /* counts of bytes, to tell when it has served */
    bool loaded;          /* all of it is right, once it is ready */
    bool has_followers;
    unsigned dirty_count;
    struct byte_range dirty[MOST_RUNS];
};

static ucc_status_t outcome(bool succeeded)
{
    return succeeded ? UCC_OK : log_failure(UCC_ERR_NO_MESSAGE, "CUDA reports: %s", device_module()->last_error());
}

static size_t length(struct byte_range run)
{
    return run.end - run.start;
}

static char *place_in(const struct page *page, size_t at)
{
    return page->pinned.address + (at - page->span.start);
}

static ucc_status_t move_run(struct page *page, struct byte_range run, bool to_device)
{
    struct device_copy copy = {page->staged->view, run.start, length(run), place_in(page, run.start), true, to_device};
    return outcome(device_module()->enqueue_copy(page->device, &copy, &page->last));
}

static ucc_status_t flush(struct page *page)
{
    page->loaded |= page->dirty_count == 1 && length(page->dirty[0]) == length(page->span);
    while (page->dirty_count)
        TRY(move_run(page, page->dirty[--page->dirty_count], true));
    return UCC_OK;
}

static ucc_status_t fetch(struct page *page)
{
    TRY(flush(page));
    TRY(move_run(page, page->span, false));
    page->ready = page->last;
    page->loaded = true;
    return UCC_OK;
}

static ucc_status_t drop(struct staging *self, struct page *page)
{
    ucc_status_t status = flush(page);
    if (!device_wait(page->device, page->last) && status == UCC_OK)
        status = outcome(false);
    scratch_put(&page->pinned);
    list_remove(&page->link);
    self->page_count--;
    pool_put(self->pool, page, sizeof *page);
    return status;
}

static ucc_status_t make_room(struct staging *self)
{
    if (self->page_count < FEW_PAGES)
        return UCC_OK;
    struct list *node = self->pages.prev;
    for (size_t i = 0; i < self->page_count - FEW_PAGES / 2; i++, node = node->prev) {
        struct page *page = container_of(node, struct page, link);
        if (!page->dirty_count && max_size(page->read, page->written) >= length(page->span))
            return drop(self, page);
    }
    if (self->page_count < MOST_PAGES)
        return UCC_OK;
    /* The transport works in more places at once than there are pages, so most of a large one would be wasted. */
    self->page_bytes = max_size(self->page_bytes / 2, SMALLEST_PAGE);
    return drop(self, container_of(self->pages.prev, struct page, link));
}

/* The longest that holds `at`. What none holds is scratch, and then only `wanted` is known to exist. */
static struct extent extent_at(struct staged *staged, struct byte_range wanted)
{
    struct extent best = {0};
    for (size_t i = 0; i < staged->staging->extent_count; i++) {
        const struct extent *extent = &staged->staging->extents[i];
        if (extent->staged == staged && extent->start <= wanted.start && wanted.start < extent->end &&
            extent->end - extent->start > best.end - best.start)
            best = *extent;
    }
    return best.staged ? best : (struct extent){staged, wanted.start, wanted.end};
}

static struct byte_range span_at(struct staged *staged, struct byte_range wanted)
{
    struct extent extent = extent_at(staged, wanted);
    size_t bytes = staged->staging->page_bytes, at = wanted.start;
    while (bytes > USUAL_PAGE && 4 * bytes > extent.end - extent.start)
        bytes /= 2;
    struct byte_range span = {at - (at - extent.start) % bytes};
    span.end = min_size(span.start + bytes, extent.end);
    list_for_each_item (const struct page, other, &staged->staging->pages, link) {
        if (other->staged == staged && other->span.start > at)
            span.end = min_size(span.end, other->span.start);
        else if (other->staged == staged)
            span.start = max_size(span.start, other->span.end);
    }
    return span;
}

static struct device *device_of(const struct staged *staged, size_t at)
{
    return device_module()->device_at(staged->view.address + (staged->view.dimensions ? 0 : at));
}

static ucc_status_t page_new(struct staged *staged, struct byte_range wanted, struct page **result)
{
    struct staging *self = staged->staging;
    TRY(make_room(self));
    struct page page = {.staged = staged, .span = span_at(staged, wanted), .device = device_of(staged, wanted.start)};
    TRY(outcome(page.device));
    page.pinned = scratch_pinned(page.device, length(page.span));
    *result = page.pinned.address ? pool_get(self->pool, sizeof page) : NULL;
    if (!*result) {
        scratch_put(&page.pinned);
        return log_failure(UCC_ERR_NO_MEMORY, "no pinned memory to stage a CUDA buffer");
    }
    **result = page;
    list_append(self->pages.next, &(*result)->link);
    self->page_count++;
    return UCC_OK;
}

/* The page where `wanted` starts. */
static ucc_status_t page_at(struct staged *staged, struct byte_range wanted, struct page **result)
{
    struct list *pages = &staged->staging->pages;
    list_for_each (node, pages) {
        struct page *page = *result = container_of(node, struct page, link);
        if (page->staged == staged && page->span.start <= wanted.start && wanted.start < page->span.end) {
            list_remove(node);
            list_append(pages->next, node);
            return UCC_OK;
        }
    }
    return page_new(staged, wanted, result);
}

/* `page` is among the last used, so it stays. */
static ucc_status_t fetch_followers(struct page *page)
{
    struct extent extent = extent_at(page->staged, page->span);
    page->has_followers = true;
    for (unsigned i = 0; i < PAGES_AHEAD && extent.is_source && page->span.end < extent.end; i++) {
        TRY(page_at(page->staged, (struct byte_range){page->span.end, extent.end}, &page));
        if (!page->loaded)
            TRY(fetch(page));
    }
    return UCC_OK;
}

static bool holds_written(const struct page *page, struct byte_range run)
{
    for (unsigned i = 0; i < page->dirty_count; i++) {
        if (page->dirty[i].start <= run.start && run.end <= page->dirty[i].end)
            return true;
    }
    return false;
}

static ucc_status_t read_page(struct page *page, struct byte_range run, char *to)
{
    if (!page->loaded && !holds_written(page, run))
        TRY(fetch(page));
    if (page->ready && !page->has_followers)
        TRY(fetch_followers(page));
    TRY(outcome(device_wait(page->device, page->ready)));
    copy_bytes(to, place_in(page, run.start), length(run));
    page->read += length(run);
    return UCC_OK;
}

/* Only the bytes that were written go back, so what lies between them is never touched. */
static ucc_status_t write_page(struct page *page, struct byte_range run, const char *from)
{
    TRY(outcome(device_wait(page->device, page->ready)));
    copy_bytes(place_in(page, run.start), from, length(run));
    page->written += length(run);
    for (unsigned i = page->dirty_count; i--;) {
        struct byte_range other = page->dirty[i];
        if (other.start <= run.end && run.start <= other.end) {
            run = (struct byte_range){min_size(run.start, other.start), max_size(run.end, other.end)};
            page->dirty[i] = page->dirty[--page->dirty_count];
        }
    }
    page->dirty[page->dirty_count++] = run;
    return page->dirty_count == MOST_RUNS || page->written >= length(page->span) ? flush(page) : UCC_OK;
}

static ucc_status_t visit_pages(struct accessor *accessor, struct byte_range all, char *host, bool writes)
{
    for (struct byte_range part = {all.start}; part.start < all.end; part.start = part.end) {
        struct page *page;
        TRY(page_at(container_of(accessor, struct staged, accessor), (struct byte_range){part.start, all.end}, &page));
        part.end = min_size(all.end, page->span.end);
        char *place = host + (part.start - all.start);
        TRY(writes ? write_page(page, part, place) : read_page(page, part, place));
    }
    return UCC_OK;
}

static ucc_status_t staged_read(struct accessor *accessor, size_t offset, void *to, size_t bytes)
{
    return visit_pages(accessor, (struct byte_range){offset, offset + bytes}, to, false);
}

static ucc_status_t staged_write(struct accessor *accessor, size_t offset, const void *from, size_t bytes)
{
    return visit_pages(accessor, (struct byte_range){offset, offset + bytes}, (char *)from, true);
}

void staging_init(struct staging *self, struct pool *pool, struct extent *extents)
{
    *self = (struct staging){pool, {{staged_read, staged_write}, self}, .extents = extents, .page_bytes = LARGEST_PAGE};
    list_init(&self->pages);
}

struct buffer staging_adopt(struct staging *self, struct buffer buffer, unsigned side)
{
    struct staged *staged = &self->plain;
    if (buffer.accessor != &device_accessor) {
        staged = &self->views[side];
        *staged = (struct staged){self->plain.accessor, self, device_view_of(buffer.accessor)};
    }
    return (struct buffer){buffer.start, &staged->accessor};
}

void staging_add(struct buffer staged, size_t bytes, bool is_source)
{
    struct staging *self = staging_of(staged);
    struct extent extent = {container_of(staged.accessor, struct staged, accessor), staged.start, staged.start + bytes,
                            is_source};
    struct extent *last = &self->extents[self->extent_count - (self->extent_count > 0)];
    if (self->extent_count && last->staged == extent.staged && last->end == extent.start &&
        last->is_source == is_source)
        last->end = extent.end;
    else if (bytes)
        self->extents[self->extent_count++] = extent;
}

ucc_status_t staging_end(struct staging *self, bool abandons)
{
    ucc_status_t status = UCC_OK;
    list_for_each_item (struct page, page, &self->pages, link) {
        if (abandons || status != UCC_OK || (status = flush(page)) != UCC_OK)
            page->dirty_count = 0;
    }
    list_for_each (node, &self->pages) {
        ucc_status_t dropped = drop(self, container_of(node, struct page, link));
        status = status == UCC_OK ? dropped : status;
    }
    ucc_status_t waited = staging_wait(self);
    return status == UCC_OK ? waited : status;
}

struct staging *staging_of(struct buffer buffer)
{
    bool is_staged = buffer.accessor && buffer.accessor->read == staged_read;
    return is_staged ? container_of(buffer.accessor, struct staged, accessor)->staging : NULL;
}

struct device *staging_device(struct staging *self)
{
    for (size_t i = 0; !self->has_sought_device && i < self->extent_count && (!i || self->device); i++) {
        struct device *device = device_of(self->extents[i].staged, self->extents[i].start);
        self->device = !i || device == self->device ? device : NULL;
    }
    self->has_sought_device = true;
    return self->device;
}

/* Before the device works on these bytes. It must find them as they are now, whatever the host writes next. */
static ucc_status_t expose(struct buffer buffer, size_t bytes, bool changes)
{
    list_for_each_item (struct page, page, &staging_of(buffer)->pages, link) {
        if (&page->staged->accessor != buffer.accessor || page->span.start >= buffer.start + bytes ||
            page->span.end <= buffer.start)
            continue;
        TRY(flush(page));
        page->ready = page->last;
        page->loaded &= !changes;
    }
    return UCC_OK;
}

ucc_status_t staging_copy(struct buffer to, struct buffer from, size_t bytes)
{
    struct staging *self = staging_of(to);
    if (!bytes || buffer_same(to, from))
        return UCC_OK;
    TRY(expose(from, bytes, false));
    TRY(expose(to, bytes, true));
    bool unpacks = staged_is_plain(from);
    struct buffer spread = unpacks ? to : from;
    struct device_copy copy = {container_of(spread.accessor, struct staged, accessor)->view,
                               spread.start,
                               bytes,
                               buffer_address(unpacks ? from : to),
                               false,
                               unpacks};
    return outcome(device_module()->enqueue_copy(self->device, &copy, &self->fence));
}

ucc_status_t staging_fold(struct staging *self, const struct device_fold *fold, size_t bytes)
{
    for (unsigned i = 0; i < fold->inputs; i++)
        TRY(expose(staging_plain(self, fold->in[i]), bytes, false));
    for (unsigned i = 0; i < fold->outputs; i++)
        TRY(expose(staging_plain(self, fold->out[i]), bytes, true));
    return outcome(device_module()->enqueue_fold(self->device, fold, &self->fence));
}

ucc_status_t staging_test(struct staging *self)
{
    ucc_status_t status = self->fence ? device_module()->test_fence(self->device, self->fence) : UCC_OK;
    return status < 0 ? outcome(false) : status;
}

ucc_status_t staging_wait(struct staging *self)
{
    return outcome(device_wait(self->device, self->fence));
}

void staging_put_scratch(struct staging *self, struct scratch *scratch, size_t bytes)
{
    list_for_each_item (struct page, page, &self->pages, link) {
        if (page->staged == &self->plain && page->span.start - (uintptr_t)scratch->address < bytes)
            drop(self, page);
    }
    staging_wait(self);
    scratch_put(scratch);
}
