#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

#include "base/files.h"
#include "base/log.h"
#include "base/output_path.h"
#include "destination/file/sink.h"

#define BEGIN(xid) "{begin " #xid "}\n"
#define ROW(id) "{row " #id "}\n"
#define COMMIT(xid) "{commit " #xid "}\n"
#define WHOLE(xid) BEGIN(xid) ROW(xid) COMMIT(xid)
#define WAY_OUT(offset)                                                                            \
    "; see to whoever has read that part, cut it off with truncate -s " #offset                    \
    " out, and run walcap again"
#define NOT_AGAIN "that the WAL does not give again with this format and these tables: "

static const struct line_marks marks = {.begin = "{begin", .commit = "{commit", .alone = "{alone"};
static char dir[32];
static struct bound_output saved;
static struct sink *sink;
static struct wc_error err;

static void
enter_directory(void)
{
    memcpy(dir, "/tmp/walcap-sink-XXXXXX", sizeof "/tmp/walcap-sink-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(dir));
    ck_assert_int_eq(chdir(dir), 0);
    ck_assert_int_eq(log_configure(&(struct log_config){.level = LOG_ERROR}, &err), WC_OK);
    saved = (struct bound_output){.offset = -1};
}

static void
leave_directory(void)
{
    if (sink)
        sink->close(sink);
    sink = NULL;
    unlink("out");
    unlink("old");
    ck_assert_int_eq(rmdir(dir), 0);
}

static void
start(const char *path, bool timeline_changed)
{
    if (sink)
        sink->close(sink);
    struct sink_config config = {path, &saved, &marks, timeline_changed};
    ck_assert_msg(sink_open(&config, &sink, &err) == WC_OK, "%s", err.message);
}

static void
put(const char *text)
{
    ck_assert_msg(sink->write(sink, wc_bytes_of(text), &err) == WC_OK, "%s", err.message);
}

static void
save(void)
{
    sink->mark(sink, &saved);
    ck_assert_int_eq(sink->sync(sink, &err), WC_OK);
}

static void
add_to_file(struct wc_bytes bytes)
{
    int fd = open("out", O_WRONLY | O_CREAT | O_APPEND, S_IRWXU);
    ck_assert(file_write_all(fd, bytes));
    close(fd);
}

static const char *
text_of(const char *path)
{
    static char text[4096];
    int fd = open(path, O_RDONLY);
    ssize_t len = read(fd, text, sizeof text - 1);
    close(fd);
    ck_assert_int_ge(len, 0);
    text[len] = 0;
    for (char *zero; (zero = memchr(text, 0, (size_t)len));)
        *zero = '@';
    return text;
}

/* A run saved its progress after one transaction, and left tail behind that. */
static void
crash_leaving(struct wc_bytes tail)
{
    start("out", false);
    put(WHOLE(1));
    save();
    add_to_file(tail);
}

static const char rest[] = WHOLE(2) "{alone}\n" WHOLE(3);

START_TEST(crash_at_any_byte_is_made_good)
{
    crash_leaving((struct wc_bytes){(const uint8_t *)rest, (size_t)_i});
    start("out", false);
    put(BEGIN(2));
    put(rest + strlen(BEGIN(2)));
    ck_assert_int_eq(sink->settle(sink, &err), WC_OK);
    save();
    start("out", false);
    put(WHOLE(4));
    ck_assert_str_eq(text_of("out"), WHOLE(1) WHOLE(2) "{alone}\n" WHOLE(3) WHOLE(4));
}
END_TEST

static const struct {
    struct wc_bytes tail;
    const char *again; /* what the WAL gives */
    bool timeline_changed;
    const char *refusal;
} tails[] = {
    {UNIT_BYTES("{begin 2}\n\0\0\0\0\0\0\0\0" COMMIT(2) WHOLE(3)), WHOLE(2) WHOLE(3), false, NULL},
    {UNIT_BYTES("\0\0\0\0"), "", false, NULL},
    {UNIT_BYTES("{be\0\0\0\0 7}\n" ROW(8)), "", false, NULL},
    {UNIT_BYTES("{beg"), "", false, NULL},
    {UNIT_BYTES(BEGIN(7) ROW(7) "{commit 7}"), WHOLE(2), false, NULL},
    {UNIT_BYTES(BEGIN(2) ROW(7) ROW(8)), WHOLE(2), false, NULL},
    {UNIT_BYTES(WHOLE(2) BEGIN(3)), WHOLE(2) WHOLE(3), true, NULL},
    {UNIT_BYTES(WHOLE(2) WHOLE(7) "{alone}\n" BEGIN(8)), WHOLE(2) WHOLE(3), true,
     "out, from byte 58 on: 2 whole transactions that the new timeline lacks: "
     "{commit 7}, {alone}" WAY_OUT(58)},
    {UNIT_BYTES(WHOLE(7)), "", false,
     "out, from byte 29 on: 1 whole transaction " NOT_AGAIN "{commit 7}" WAY_OUT(29)},
    {UNIT_BYTES("\0\0\0\0\n" WHOLE(7)), "", false,
     "out, from byte 29 on: 1 whole transaction " NOT_AGAIN "{commit 7}" WAY_OUT(29)},
    {UNIT_BYTES(BEGIN(2) COMMIT(2)), WHOLE(2), false,
     "out, from byte 39 on: 1 whole transaction " NOT_AGAIN "{commit 2}" WAY_OUT(39)},
    {UNIT_BYTES("my notes"), WHOLE(2), false,
     "out, from byte 29 on: text that walcap did not write" WAY_OUT(29)},
    {UNIT_BYTES("{notes}\n"), "", false,
     "out, from byte 29 on: text that walcap did not write" WAY_OUT(29)},
    {UNIT_BYTES(BEGIN(2) "my notes\n"), WHOLE(2), false,
     "out, from byte 39 on: text that walcap did not write" WAY_OUT(39)},
    {UNIT_BYTES(BEGIN(7)), WHOLE(2), true,
     "out, from byte 29 on: an unfinished or damaged transaction from before the change of "
     "timeline" WAY_OUT(29)},
    {UNIT_BYTES("\0\0\0\0"), WHOLE(2), true,
     "out, from byte 29 on: an unfinished or damaged transaction from before the change of "
     "timeline" WAY_OUT(29)},
};

START_TEST(only_own_unfinished_tail_is_cut)
{
    crash_leaving(tails[_i].tail);
    char *before = wc_strdup(text_of("out"));
    start("out", tails[_i].timeline_changed);
    enum wc_status status = sink->write(sink, wc_bytes_of(tails[_i].again), &err);
    if (status == WC_OK)
        status = sink->settle(sink, &err);

    if (tails[_i].refusal) {
        ck_assert_int_eq(status, WC_FAILED);
        ck_assert_str_eq(err.message, tails[_i].refusal);
        ck_assert_str_eq(text_of("out"), before);
    } else {
        ck_assert_msg(status == WC_OK, "%s", err.message);
        ck_assert_str_eq(text_of("out") + strlen(WHOLE(1)), tails[_i].again);
    }
    free(before);
}
END_TEST

START_TEST(new_node_appends_on_a_line_of_its_own)
{
    add_to_file(wc_bytes_of("notes"));
    crash_leaving(wc_bytes_of(WHOLE(2)));
    start("out", false);
    put(WHOLE(2));
    ck_assert_str_eq(text_of("out"), "notes\n" WHOLE(1) WHOLE(2));
}
END_TEST

START_TEST(successor_is_appended_to)
{
    crash_leaving(wc_bytes_of(""));
    ck_assert_int_eq(rename("out", "old"), 0);
    add_to_file(wc_bytes_of(WHOLE(7) WHOLE(2)));
    start("out", false);
    put(WHOLE(2));
    ck_assert_str_eq(text_of("out"), WHOLE(7) WHOLE(2) WHOLE(2));
}
END_TEST

START_TEST(reopening_waits_for_the_comparison)
{
    crash_leaving(wc_bytes_of(BEGIN(2)));
    start("out", false);
    ck_assert_int_eq(sink->reopen(sink, &err), WC_OK);
    ck_assert_int_eq(rename("out", "old"), 0);
    ck_assert_int_eq(sink->reopen(sink, &err), WC_DEFERRED);
    put(WHOLE(2));
    save();
    ck_assert_int_eq(sink->reopen(sink, &err), WC_OK);
    save();
    put(WHOLE(3));
    start("out", false);
    put(WHOLE(3));
    ck_assert_str_eq(text_of("old"), WHOLE(1) WHOLE(2));
    ck_assert_str_eq(text_of("out"), WHOLE(3));
}
END_TEST

START_TEST(file_emptied_under_a_run_is_followed)
{
    crash_leaving(wc_bytes_of(""));
    ck_assert_int_eq(truncate("out", 0), 0);
    put(WHOLE(2));
    save();
    put(WHOLE(3));
    start("out", false);
    put(WHOLE(3));
    ck_assert_str_eq(text_of("out"), WHOLE(2) WHOLE(3));
}
END_TEST

START_TEST(output_to_a_removed_file_is_never_durable)
{
    start("out", false);
    unlink("out");
    put(WHOLE(1));
    for (int tries = 0; tries < 2; tries++) {
        ck_assert_int_eq(sink->sync(sink, &err), WC_FAILED);
        ck_assert_ptr_nonnull(strstr(err.message, "out was removed while walcap wrote to it"));
    }
}
END_TEST

START_TEST(second_writer_is_refused)
{
    start("out", false);
    struct sink *second;
    struct sink_config config = {"out", &saved, &marks, false};
    ck_assert_int_eq(sink_open(&config, &second, &err), WC_FAILED);
    ck_assert_str_eq(err.message,
                     "another process has locked out; give each node its own --output");
}
END_TEST

START_TEST(name_is_the_same_before_the_file_exists)
{
    char names[4][PATH_MAX];
    ck_assert_int_eq(symlink("out", "old"), 0);
    ck_assert_int_eq(output_path_name("out", names[0], &err), WC_OK);
    ck_assert_int_eq(output_path_name("./old", names[1], &err), WC_OK);
    ck_assert_int_eq(output_path_check("out", &err), WC_OK);
    ck_assert_int_ne(access("out", F_OK), 0);
    start("old", false);
    ck_assert_int_eq(output_path_name("old", names[2], &err), WC_OK);
    ck_assert_ptr_nonnull(realpath("out", names[3]));
    for (int i = 0; i < 3; i++)
        ck_assert_str_eq(names[i], names[3]);

    ck_assert_int_eq(output_path_name("/dev/null", names[0], &err), WC_OK);
    ck_assert_str_eq(names[0], "");
}
END_TEST

static const char *const unwritable[][2] = {
    {".", "cannot write .: Is a directory; check --output"},
    {"no/out", "cannot write no/out: No such file or directory; check --output"},
    {"no/", "cannot write no/: No such file or directory; check --output"},
};

START_TEST(unwritable_path_is_refused)
{
    ck_assert_int_eq(output_path_check(unwritable[_i][0], &err), WC_FAILED);
    ck_assert_str_eq(err.message, unwritable[_i][1]);
}
END_TEST

START_TEST(full_disk_is_named)
{
    start("/dev/full", false);
    ck_assert_int_eq(sink->write(sink, wc_bytes_of(WHOLE(1)), &err), WC_FAILED);
    ck_assert_str_eq(err.message, "cannot write /dev/full: No space left on device; make room and "
                                  "run walcap again, which goes on from the saved progress");
}
END_TEST

static int
start_into_pipe(void)
{
    ck_assert_int_eq(mkfifo("out", S_IRWXU), 0);
    int reader = open("out", O_RDONLY | O_NONBLOCK);
    start("out", false);
    ck_assert(!sink->exactly_once);
    ck_assert_int_eq(fcntl(reader, F_SETFL, 0), 0);
    return reader;
}

START_TEST(output_that_no_one_read_is_not_delivered)
{
    int reader = start_into_pipe();
    put(WHOLE(1));
    sink->mark(sink, &(struct bound_output){0});
    close(reader);
    ck_assert_int_eq(sink->sync(sink, &err), WC_FAILED);
    signal(SIGPIPE, SIG_IGN);
    ck_assert_int_eq(sink->write(sink, wc_bytes_of(WHOLE(2)), &err), WC_FAILED);
    ck_assert_str_eq(err.message, "cannot write out: Broken pipe; its reader has gone, and the "
                                  "next run goes on from the saved progress");
}
END_TEST

static uint8_t sent[1 << 20];

static void *
send_all(void *status)
{
    *(enum wc_status *)status = sink->write(sink, (struct wc_bytes){sent, sizeof sent}, &err);
    return NULL;
}

START_TEST(full_pipe_is_waited_for)
{
    FILE *reader = fdopen(start_into_pipe(), "r");
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)(i % 251);
    sent[sizeof sent - 1] = '\n';
    pthread_t writer;
    enum wc_status status;
    ck_assert_int_eq(pthread_create(&writer, NULL, send_all, &status), 0);
    static uint8_t received[sizeof sent];
    ck_assert_uint_eq(fread(received, 1, sizeof received, reader), sizeof received);
    pthread_join(writer, NULL);
    fclose(reader);
    ck_assert_int_eq(status, WC_OK);
    ck_assert(memcmp(received, sent, sizeof sent) == 0);
}
END_TEST

START_TEST(odd_name_is_one_shell_word)
{
    struct wc_buf word = {0};
    shell_word_put(&word, "it's $HOME");
    ck_assert_str_eq(wc_buf_text(&word), "'it'\\''s $HOME'");
    wc_buf_free(&word);
}
END_TEST

UNIT_SUITE(sink)
{
    tcase_add_checked_fixture(tc, enter_directory, leave_directory);
    UNIT_ADD_ROWS(crash_at_any_byte_is_made_good, rest);
    UNIT_ADD_ROWS(only_own_unfinished_tail_is_cut, tails);
    tcase_add_test(tc, new_node_appends_on_a_line_of_its_own);
    tcase_add_test(tc, successor_is_appended_to);
    tcase_add_test(tc, reopening_waits_for_the_comparison);
    tcase_add_test(tc, file_emptied_under_a_run_is_followed);
    tcase_add_test(tc, output_to_a_removed_file_is_never_durable);
    tcase_add_test(tc, second_writer_is_refused);
    tcase_add_test(tc, name_is_the_same_before_the_file_exists);
    UNIT_ADD_ROWS(unwritable_path_is_refused, unwritable);
    tcase_add_test(tc, full_disk_is_named);
    tcase_add_test(tc, output_that_no_one_read_is_not_delivered);
    tcase_add_test(tc, full_pipe_is_waited_for);
    tcase_add_test(tc, odd_name_is_one_shell_word);
}
