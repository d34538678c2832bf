#include "walcap/log.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const level_names[] = {"error", "warning", "info", "debug", "trace"};

void
log_write(enum log_level level, const char *format, ...)
{
    if (level > LOG_INFO)
        return;
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    fprintf(stderr, "walcap: %s: %s\n", level_names[level], message);
}
