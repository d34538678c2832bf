#include "walfmt/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum wc_status
wc_fail(struct wc_error *err, enum wc_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
    err->cause = WC_CAUSE_OTHER;
    return status;
}

enum wc_status
wc_context(struct wc_error *err, const char *format, ...)
{
    struct wc_error inner = *err;
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    wc_fail(err, inner.status, "%s: %s", context, inner.message);
    return wc_caused_by(err, inner.cause);
}

enum wc_status
wc_remedy(struct wc_error *err, const char *format, ...)
{
    struct wc_error inner = *err;
    char remedy[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(remedy, sizeof remedy, format, args);
    va_end(args);
    wc_fail(err, inner.status, "%s; %s", inner.message, remedy);
    return wc_caused_by(err, inner.cause);
}

static void *
or_abort(void *memory)
{
    if (!memory) {
        fputs("walcap: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *
wc_alloc(size_t size)
{
    return or_abort(calloc(1, size ? size : 1));
}

void *
wc_realloc(void *old, size_t size)
{
    return or_abort(realloc(old, size ? size : 1));
}

char *
wc_strdup(const char *text)
{
    return or_abort(strdup(text));
}

char *
wc_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(len < 0 ? NULL : text);
}
