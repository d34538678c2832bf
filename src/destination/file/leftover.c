#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "internal.h"

enum { LINE_HEAD = 100, MOST_NAMED = 8 };

struct line {
    uint8_t head[LINE_HEAD];
    size_t len; /* of head */
    bool ended;
    bool damaged;
};

struct findings {
    uint64_t whole; /* transactions, and events outside any */
    struct wc_buf names;
    bool foreign;
    bool within_transaction;
};

static bool
read_line(FILE *from, struct line *line)
{
    *line = (struct line){0};
    int c;
    while ((c = getc_unlocked(from)) != EOF && c != '\n') {
        line->damaged |= c == 0;
        if (line->len < LINE_HEAD && !line->damaged)
            line->head[line->len++] = (uint8_t)c;
    }
    line->ended = c == '\n';
    return line->ended || line->damaged || line->len > 0;
}

/* Whether the line starts with len bytes of mark, as far as it was written. */
static bool
may_start_with(const struct line *line, const char *mark, size_t len)
{
    bool cut_short = line->damaged || !line->ended;
    return (line->len >= len || cut_short) && memcmp(line->head, mark, WC_MIN(line->len, len)) == 0;
}

/* The prefix that begin and commit lines have in common starts every line of the format. */
static size_t
shared_length(const struct line_marks *marks)
{
    size_t len = 0;
    while (marks->begin[len] && marks->begin[len] == marks->commit[len])
        len++;
    return len;
}

static void
judge_line(const struct line *line, const struct line_marks *marks, struct findings *found)
{
    struct wc_bytes head = {line->head, line->len};
    bool closes = starts_with_mark(head, marks->commit) || starts_with_mark(head, marks->alone);
    if (closes && line->ended && !line->damaged) {
        if (found->whole++ < MOST_NAMED)
            wc_buf_printf(&found->names, "%s%.*s", found->names.len ? ", " : "", (int)head.len,
                          (const char *)head.ptr);
        found->within_transaction = false;
        return;
    }
    bool own = found->within_transaction
                   ? may_start_with(line, marks->begin, shared_length(marks))
                   : may_start_with(line, marks->begin, strlen(marks->begin)) ||
                         may_start_with(line, marks->alone, strlen(marks->alone));
    found->foreign |= !own;
    found->within_transaction = true;
}

static enum wc_status
survey(const struct leftover *leftover, struct findings *found, struct wc_error *err)
{
    FILE *from = fdopen(dup(leftover->fd), "r");
    if (!from)
        return output_path_fail(err, "read", leftover->path);
    bool placed = fseeko(from, leftover->offset, SEEK_SET) == 0;
    for (struct line line; placed && read_line(from, &line);)
        judge_line(&line, leftover->marks, found);
    enum wc_status status =
        placed && !ferror(from) ? WC_OK : output_path_fail(err, "read", leftover->path);
    fclose(from);
    return status;
}

static enum wc_status
refuse(const struct leftover *leftover, struct findings *found, struct wc_error *err)
{
    if (found->whole > 0)
        wc_fail(err, WC_FAILED, "%" PRIu64 " whole transaction%s that %s: %s%s", found->whole,
                found->whole == 1 ? "" : "s",
                leftover->timeline_changed
                    ? "the new timeline lacks"
                    : "the WAL does not give again with this format and these tables",
                wc_buf_text(&found->names), found->whole > MOST_NAMED ? " and more" : "");
    else if (found->foreign)
        wc_fail(err, WC_FAILED, "text that walcap did not write");
    else
        wc_fail(err, WC_FAILED,
                "an unfinished or damaged transaction from before the change of timeline");
    wc_context(err, "%s, from byte %" PRId64 " on", leftover->path, leftover->offset);

    struct wc_buf word = {0};
    shell_word_put(&word, leftover->path);
    wc_remedy(err,
              "see to whoever has read that part, cut it off with truncate -s %" PRId64
              " %s, and run walcap again",
              leftover->offset, wc_buf_text(&word));
    wc_buf_free(&word);
    return WC_FAILED;
}

enum wc_status
leftover_cut(const struct leftover *leftover, struct wc_error *err)
{
    struct findings found = {.within_transaction = leftover->within_transaction};
    enum wc_status status = survey(leftover, &found, err);
    if (status == WC_OK && (found.whole > 0 || found.foreign || leftover->timeline_changed))
        status = refuse(leftover, &found, err);
    wc_buf_free(&found.names);
    WC_TRY(status);

    if (ftruncate(leftover->fd, leftover->offset) != 0)
        return output_path_fail(err, "cut", leftover->path);
    log_warning("cut an unfinished or damaged transaction off %s at byte %" PRId64, leftover->path,
                leftover->offset);
    return WC_OK;
}
