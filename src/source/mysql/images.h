/* Turns the images of a rows event into text. Each is a bitmap of NULLs, and the other values. */
#ifndef WALCAP_SOURCE_MYSQL_IMAGES_H
#define WALCAP_SOURCE_MYSQL_IMAGES_H

#include "event.h"
#include "table_map.h"

/* Zeroed at first, and reused from event to event. */
struct image_reader {
    struct wc_buf values;
    struct wc_buf documents;
    struct wc_buf texts[2];
    struct wc_buf images;
    struct wc_buf inflated;
};

/* Either row is NULL where the operation has none. They are lent for the call. */
typedef enum wc_status (*row_fn)(void *context, const struct wf_datum *old_row,
                                 const struct wf_datum *new_row, struct wc_error *err);

/* rows are whole, and have the metadata's count of columns. */
WC_MUST_CHECK enum wc_status images_read(struct image_reader *reader,
                                         const struct row_metadata *metadata,
                                         const struct rows *rows, row_fn take, void *context,
                                         struct wc_error *err);
void image_reader_free(struct image_reader *reader);

#endif
