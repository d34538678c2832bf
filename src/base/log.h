/* Log lines, from any thread. They go to stderr as text until log_configure says otherwise. */
#ifndef WALCAP_BASE_LOG_H
#define WALCAP_BASE_LOG_H

#include "walfmt/base.h"

enum log_level { LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG, LOG_TRACE };

/* Writes one line, whatever control characters the message holds. */
WC_PRINTF(2, 3) void log_write(enum log_level level, const char *format, ...);

/* log_write cuts a message at 4 kB. This does not, for text that the user must run. */
void log_whole(enum log_level level, const char *message);

#define log_error(...) log_write(LOG_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
#define log_trace(...) log_write(LOG_TRACE, __VA_ARGS__)

enum log_format { LOG_TEXT, LOG_JSON, LOG_FLUENT };

struct log_config {
    enum log_level level; /* the most detailed that is written */
    enum log_format format;
    bool timestamps;  /* for text; the other formats always have them */
    int64_t node;     /* a field of the JSON formats; -1 for none */
    const char *path; /* NULL for stderr; opened again for the first line after a SIGHUP */
};

/* Before any thread starts. path is borrowed until log_close. */
WC_MUST_CHECK enum wc_status log_configure(const struct log_config *config, struct wc_error *err);
void log_close(void);

/* The error that ends a command, which goes to stderr even when the log is a file. */
void log_fatal(const char *message);

/* Keeps text on the terminal's last line, below the log lines. NULL takes it away. */
void log_pin(const char *text);

#endif
