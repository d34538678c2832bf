/* Statuses, errors, byte ranges and allocation: what every module shares. */
#ifndef WALFMT_BASE_H
#define WALFMT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "walcap reads little-endian WAL on little-endian machines"
#endif

#define WC_MUST_CHECK __attribute__((warn_unused_result))
#define WC_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define WC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define WC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WC_MAX(a, b) ((a) > (b) ? (a) : (b))

#define LSN_FMT "%X/%X"
#define LSN_ARGS(lsn) (unsigned)((lsn) >> 32), (unsigned)(lsn)

/* Returns from the calling function unless the call gives WC_OK. */
#define WC_TRY(call)                                                                               \
    do {                                                                                           \
        enum wc_status try_status = (call);                                                        \
        if (WC_UNLIKELY(try_status != WC_OK))                                                      \
            return try_status;                                                                     \
    } while (0)

enum wc_status {
    WC_OK,
    WC_AGAIN,       /* not written yet; no error is filled in */
    WC_CORRUPT,     /* bytes that PostgreSQL cannot have written */
    WC_UNSUPPORTED, /* valid, but walcap cannot decode it */
    WC_MISSING,     /* the thing asked for does not exist */
    WC_RETRY,       /* a lost connection or the like: starting over may work */
    WC_REJECTED,    /* a row that its destination cannot take */
    WC_USAGE,       /* a wrong command line */
    WC_FAILED,

    /* These are not failures: they tell the caller what to do next, and need not fill in err. */
    WC_CONTINUE,     /* from a visitor: go on to the next item */
    WC_DEFERRED,     /* cannot be done yet: offer it again later */
    WC_NEW_SESSION,  /* end this session, and start another at once */
    WC_NEW_SNAPSHOT, /* this snapshot cannot serve: take a later one */
    WC_RUN_ALONE,    /* do it again, with nothing else beside it */
    WC_STOPPED,      /* a signal has asked the process to stop */
};

/* Tells apart failures of one status, so that no caller has to read a message. */
enum wc_cause {
    WC_CAUSE_OTHER,
    WC_CAUSE_NO_DECODER,        /* a value of a type that walcap cannot print */
    WC_CAUSE_DUPLICATE_KEY,     /* the target's unique or exclusion constraint */
    WC_CAUSE_FOREIGN_KEY,       /* the target's foreign key */
    WC_CAUSE_SERIALIZATION,     /* the transaction met another, and is rolled back for certain */
    WC_CAUSE_NO_SUCH_ROW,       /* the target lacks the row to update or delete */
    WC_CAUSE_TAKEN_OVER,        /* another process has claimed the node on the target */
    WC_CAUSE_BAD_CREDENTIALS,   /* the server has refused the user or the password */
    WC_CAUSE_NO_FREE_SLOT,      /* max_replication_slots is used up, or is 0 */
    WC_CAUSE_STATEMENT_POOLING, /* a pooler in statement mode has refused a transaction */
    WC_CAUSE_NEEDS_GRANT,       /* a privilege is missing, and the message has the GRANT */
    WC_CAUSE_DENIED,            /* the server has refused a statement for want of a privilege */
    WC_CAUSE_IN_THE_WAY,        /* the target has something that keeps it from following DDL */
    WC_CAUSE_CUT_OVER,          /* walcap cutover has ended the node */
    WC_CAUSE_BAD_TRANSACTION,   /* an undeliverable one; the message offers --skip-lsn */
};

struct wc_error {
    enum wc_status status;
    enum wc_cause cause; /* wc_context and wc_remedy keep it */
    char message[2048];  /* one line: the cause, then the remedy */
};

/* Fills in err, with WC_CAUSE_OTHER, and returns status. */
WC_PRINTF(3, 4)
__attribute__((cold)) enum wc_status wc_fail(struct wc_error *err, enum wc_status status,
                                             const char *format, ...);

/* Sets the cause of the error that was just filled in. Returns err's status. */
static inline enum wc_status
wc_caused_by(struct wc_error *err, enum wc_cause cause)
{
    err->cause = cause;
    return err->status;
}

/* Puts "CONTEXT: " before err's message. Returns err's status. */
WC_PRINTF(2, 3) enum wc_status wc_context(struct wc_error *err, const char *format, ...);

/* Puts "; REMEDY" after err's message. Returns err's status. */
WC_PRINTF(2, 3) enum wc_status wc_remedy(struct wc_error *err, const char *format, ...);

/* Borrowed bytes, of any alignment. */
struct wc_bytes {
    const uint8_t *ptr;
    size_t len;
};

static inline struct wc_bytes
wc_bytes_of(const char *text)
{
    return (struct wc_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool
wc_bytes_equal(struct wc_bytes a, struct wc_bytes b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* The caller has checked that count is within bytes. */
static inline struct wc_bytes
wc_bytes_after(struct wc_bytes bytes, size_t count)
{
    return (struct wc_bytes){bytes.ptr + count, bytes.len - count};
}

static inline uint16_t
wc_load_u16(const void *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t
wc_load_u32(const void *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t
wc_load_u64(const void *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* Rounds up to a multiple of alignment, a power of two. */
static inline uint64_t
wc_align(uint64_t offset, uint64_t alignment)
{
    return (offset + alignment - 1) & ~(alignment - 1);
}

/* These abort when memory runs out: stored progress makes that as safe as any crash. */
__attribute__((returns_nonnull)) void *wc_alloc(size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *wc_realloc(void *old, size_t size);
__attribute__((returns_nonnull)) char *wc_strdup(const char *text);
WC_PRINTF(1, 2) __attribute__((returns_nonnull)) char *wc_format(const char *format, ...);

#endif
