/* libFuzzer's way into the one target that is linked in. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_targets->run((struct wc_bytes){data, size});
    return 0;
}
