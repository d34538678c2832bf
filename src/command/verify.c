#include "command/verify/verify.h"
#include "cli.h"

enum { EXIT_DIFFERENT = 1, EXIT_UNSURE = 2 };

int
cli_verify(const struct settings *settings)
{
    struct wc_error err = {0};
    bool differ = false;
    enum wc_status status = verify(settings, &differ, &err);
    if (cli_finish(status, &err) != 0)
        return EXIT_UNSURE;
    return differ ? EXIT_DIFFERENT : 0;
}
