/* The destination without a --target: the file of --output, or stdout. */
#include "engine/destination.h"
#include "internal.h"

enum wc_status
sink_open(const struct sink_config *config, struct sink **out, struct wc_error *err)
{
    if (output_path_is_stream(config->path))
        return stream_sink_open(output_path_is_stdout(config->path) ? NULL : config->path, out,
                                err);
    return file_sink_open(config, out, err);
}

static bool
recognises(const struct settings *settings)
{
    return !settings->target;
}

static enum wc_status
check_settings(const struct settings *settings, struct wc_error *err)
{
    return settings->output ? output_path_check(settings->output, err) : WC_OK;
}

static enum wc_status
name_file(const struct settings *settings, const struct format_choice *choice, char name[PATH_MAX],
          struct wc_error *err)
{
    (void)choice;
    return output_path_name(settings->output, name, err);
}

static enum wc_status
open_sink(const struct destination_config *config, struct sink **out, struct wc_error *err)
{
    return sink_open(&(struct sink_config){config->settings->output, config->resume,
                                           &config->choice->marks, config->timeline_changed},
                     out, err);
}

const struct destination file_destination = {
    .title = "a file",
    .recognises = recognises,
    .is_local = true,
    .check_settings = check_settings,
    .name = name_file,
    .open = open_sink,
};
