/* libFuzzer's way into the target that FUZZ_TARGET names. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FUZZ_TARGET((struct wc_bytes){data, size});
    return 0;
}
