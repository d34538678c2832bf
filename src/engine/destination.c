#include "destination.h"

#include <inttypes.h>
#include <stdlib.h>

#include "destination/sql/apply.h"
#include "kafka/kafka.h"

enum outlet_kind
outlet_kind(const struct settings *settings)
{
    if (!settings->target)
        return OUTLET_OUTPUT;
    return kafka_is_uri(settings->target) ? OUTLET_KAFKA : OUTLET_SQL;
}

/* A config file's general section may hold flags for other nodes' destinations. */
static enum wc_status
refuse_given(const struct settings *settings, const char *const *flags, const char *reason,
             struct wc_error *err)
{
    for (; *flags; flags++)
        if (settings_origin(settings, *flags) == FROM_FLAG)
            return wc_fail(err, WC_USAGE, "--%s has no effect %s; leave it out", *flags, reason);
    return WC_OK;
}

static enum wc_status
check_flags(const struct settings *settings, struct wc_error *err)
{
    static const char *const of_formats[] = {"format", "option", NULL};
    static const char *const of_sql[] = {"target-schema",
                                         "dlq-table-name",
                                         "target-is-clone",
                                         "parallelism",
                                         "flush-size",
                                         "flush-period",
                                         "schema-refresh",
                                         "target-max-pool-size",
                                         "target-idle-time",
                                         "target-max-lifetime",
                                         "target-statement-cache-size",
                                         "max-retries",
                                         "retry-initial-backoff",
                                         "retry-max-backoff",
                                         "retry-multiplier",
                                         NULL};
    static const char *const of_copies[] = {"table-handling", NULL};
    static const char *const of_ddl[] = {"on-ddl", NULL};
    static const char *const of_kafka[] = {"topic-partitions", "kafka-property", NULL};
    enum outlet_kind kind = outlet_kind(settings);
    if (kind != OUTLET_OUTPUT && settings->output)
        return wc_fail(err, WC_USAGE,
                       "--output and --target are two destinations, and a node has one; leave "
                       "one out, or give it another --node");
    if (kind != OUTLET_KAFKA && settings->command != COMMAND_KAFKA)
        WC_TRY(refuse_given(settings, of_kafka, "without a kafka:// --target", err));
    if (kind == OUTLET_SQL)
        return refuse_given(settings, of_formats, "on a SQL target", err);
    /* These two stop at a change that a topic's consumers could not follow, unless told not to. */
    bool may_stop = kind == OUTLET_KAFKA && (settings->command == COMMAND_PGLOGICAL ||
                                             settings->command == COMMAND_MYLOGICAL);
    if (!may_stop || strcmp(settings->apply.on_ddl, "ignore") != 0)
        WC_TRY(refuse_given(settings, of_ddl, "without a SQL database as --target", err));
    /* fetch keeps no record of an earlier copy into a stream, so it must be told of one. */
    if (settings->command != COMMAND_FETCH)
        WC_TRY(refuse_given(settings, of_copies, "without a SQL database as --target", err));
    return refuse_given(settings, of_sql, "without a SQL database as --target", err);
}

enum wc_status
outlet_choose_format(const struct settings *settings, struct format_choice *out,
                     struct wc_error *err)
{
    WC_TRY(check_flags(settings, err));
    if (outlet_kind(settings) == OUTLET_SQL) {
        *out = (struct format_choice){.format = &apply_format};
        return WC_OK;
    }
    WC_TRY(format_choose(settings, out, err));
    out->as_messages = outlet_kind(settings) == OUTLET_KAFKA;
    if (out->as_messages && !out->format->makes_messages)
        return wc_fail(err, WC_USAGE, "format %s cannot go to Kafka; use json or debezium",
                       out->format->name);
    return settings->output ? sink_check(settings->output, err) : WC_OK;
}

enum wc_status
outlet_name(const struct settings *settings, const struct format_choice *choice,
            struct bound_output *out, struct wc_error *err)
{
    *out = (struct bound_output){.offset = -1};
    char *name = NULL;
    struct db *db;
    struct settings named = *settings;
    switch (outlet_kind(settings)) {
    case OUTLET_OUTPUT:
        WC_TRY(sink_name(settings->output, out->path, err));
        break;
    case OUTLET_KAFKA:
        named.kafka.topic_prefix = (char *)choice->topic_prefix;
        name = kafka_sink_name(&named);
        break;
    case OUTLET_SQL:
        WC_TRY(db_open("target", settings->target, settings, &db, err));
        name = db_name(db);
        db_close(db);
        break;
    }
    if (name)
        snprintf(out->path, sizeof out->path, "%s%s%s", name,
                 settings->target_schema ? ", schema " : "",
                 settings->target_schema ? settings->target_schema : "");
    free(name);
    if (out->path[0])
        snprintf(out->format, sizeof out->format, "%s", choice->format->name);
    return WC_OK;
}

bool
bound_output_equal(const struct bound_output *a, const struct bound_output *b)
{
    size_t scheme = kafka_is_uri(a->path) && kafka_is_uri(b->path) ? strlen(KAFKA_SCHEME) : 0;
    return strcmp(a->path + scheme, b->path + scheme) == 0 && strcmp(a->format, b->format) == 0;
}

enum wc_status
outlet_resume(const struct settings *settings, int64_t node, const struct bound_output *bound,
              struct bound_output *wanted, struct wc_error *err)
{
    if (bound_output_equal(bound, wanted)) {
        *wanted = *bound;
        return WC_OK;
    }
    if (!bound->path[0] || settings->change_destination)
        return WC_OK;
    bool applies = strcmp(bound->format, apply_format.name) == 0;
    return wc_fail(err, WC_FAILED,
                   "node %" PRId64 " delivers %s to %s, which would miss these changes; give that "
                   "%s%s, or --change-destination",
                   node, applies ? "its rows" : bound->format, bound->path,
                   applies                 ? "--target"
                   : bound->path[0] == '/' ? "--output and --format"
                                           : "--target and --format",
                   settings->command == COMMAND_RUN ? ", or --peek" : "");
}

enum wc_status
outlet_open(const struct outlet_config *config, struct sink **out, struct wc_error *err)
{
    const struct settings *settings = config->settings;
    if (outlet_kind(settings) == OUTLET_KAFKA)
        return kafka_sink_open(settings, config->status, out, err);
    if (outlet_kind(settings) == OUTLET_OUTPUT)
        return sink_open(&(struct sink_config){settings->output, config->resume,
                                               &config->choice->marks, config->timeline_changed},
                         out, err);
    struct apply_config apply = {
        .settings = settings,
        .status = config->status,
        .node = config->node,
        .encoding = config->encoding,
        .source = {config->source_is_postgresql, settings->source, settings->timeout_ms},
        .source_id = config->source_is_postgresql ? config->source_id : NULL,
        .spill_dir = config->spill_dir,
    };
    return apply_sink_open(&apply, out, err);
}
