/* The XML of ListObjectsV2's result, and of an error. */
#include <expat.h>
#include <stdlib.h>

#include "internal.h"

struct reading {
    struct s3_reply *reply;
    struct wc_buf text; /* of the innermost element */
};

static void
on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct reading *reading = context;
    reading->text.len = 0;
    reading->reply->is_listing |= strcmp(name, "ListBucketResult") == 0;
}

static void
on_text(void *context, const char *text, int len)
{
    wc_buf_put(&((struct reading *)context)->text, text, (size_t)len);
}

static void
on_end(void *context, const char *name)
{
    struct reading *reading = context;
    struct s3_reply *reply = reading->reply;
    const char *text = wc_buf_text(&reading->text);
    if (strcmp(name, "Key") == 0)
        string_list_add(&reply->keys, text);
    else if (strcmp(name, "IsTruncated") == 0)
        reply->truncated = strcmp(text, "true") == 0;
    else if (strcmp(name, "NextContinuationToken") == 0 && !reply->next_token)
        reply->next_token = wc_strdup(text);
    else if (strcmp(name, "Code") == 0 && !reply->code)
        reply->code = wc_strdup(text);
}

bool
s3_reply_parse(struct wc_bytes xml, struct s3_reply *out)
{
    struct reading reading = {.reply = out};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        abort();
    XML_SetUserData(parser, &reading);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool parsed = XML_Parse(parser, (const char *)xml.ptr, (int)xml.len, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    wc_buf_free(&reading.text);
    return parsed;
}

void
s3_reply_release(struct s3_reply *reply)
{
    string_list_free(&reply->keys);
    free(reply->next_token);
    free(reply->code);
    *reply = (struct s3_reply){0};
}
