#include "remedy.h"

#include <inttypes.h>

#include "base/files.h"

enum wc_status
remedy_fetch_again(const struct settings *settings, struct wc_error *err)
{
    struct wc_buf flags = {0};
    if (settings->node >= 0)
        wc_buf_printf(&flags, " --node %" PRId64, settings->node);
    if (settings->logical.publication_name) {
        wc_buf_printf(&flags, " --pglogical-replication-slot-name %s --pglogical-publication-name ",
                      settings->slot ? settings->slot : DEFAULT_LOGICAL_SLOT);
        shell_word_put(&flags, settings->logical.publication_name);
        wc_buf_puts(&flags, " --pglogical-publication-and-slot-drop-and-recreate");
    }
    wc_remedy(err, "copy again with walcap fetch%s --table-handling truncate-if-exists",
              wc_buf_text(&flags));
    wc_buf_free(&flags);
    return err->status;
}

enum wc_status
remedy_pass_and_recopy(struct wc_error *err, const char *pattern)
{
    struct wc_buf word = {0};
    shell_word_put(&word, pattern);
    wc_remedy(err,
              "to copy the table again, stop the producer, run the consumers once with "
              "--exclude-table %1$s --until now, and start the producer with --recopy %1$s",
              wc_buf_text(&word));
    wc_buf_free(&word);
    return err->status;
}

enum wc_status
remedy_recopy(struct wc_error *err, const char *purpose, const char *pattern)
{
    struct wc_buf word = {0};
    shell_word_put(&word, pattern);
    wc_remedy(err, "%s, add --recopy %s", purpose, wc_buf_text(&word));
    wc_buf_free(&word);
    return err->status;
}
