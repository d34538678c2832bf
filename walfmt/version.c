#include "walfmt/version.h"

/* clang-format off */
static const struct wf_version versions[] = {
    /*                       overwrite next_xid image bits        wal_level  stats  prepare  truncate messages */
    {"9.5",  90500,  0xD087, 0x08,     24,      0x02, 0,    0,    16, 3,     0,     248, 0,  false,   false},
    {"9.6",  90600,  0xD093, 0x08,     24,      0x02, 0,    0,    16, 2,     0,     48, 46,  false,   false},
    {"10",   100000, 0xD097, 0x08,     24,      0x02, 0,    0,    16, 2,     0,     48, 46,  false,   false},
    {"11",   110000, 0xD098, 0x08,     24,      0x02, 0,    0,    16, 2,     0,     64, 46,  true,    false},
    {"12",   120000, 0xD101, 0x08,     24,      0x02, 0,    0,    20, 2,     0,     64, 46,  true,    false},
    {"13",   130000, 0xD106, 0x08,     24,      0x02, 0,    0,    20, 2,     0,     64, 46,  true,    false},
    {"14",   140000, 0xD10D, 0x08,     24,      0x02, 0,    0,    20, 2,     0,     64, 46,  true,    false},
    {"15",   150000, 0xD110, 0x08,     24,      0x04, 0x08, 0x10, 20, 2,     12,    72, 54,  true,    false},
    {"16",   160000, 0xD113, 0x08,     24,      0x04, 0x08, 0x10, 20, 2,     12,    72, 54,  true,    false},
    {"17",   170000, 0xD116, 0x08,     24,      0x04, 0x08, 0x10, 20, 2,     12,    72, 54,  true,    true},
    {"18",   180000, 0xD118, 0x08,     24,      0x04, 0x08, 0x10, 20, 2,     16,    72, 54,  true,    true},
    {"19",   190000, 0xD122, 0x04,     32,      0x04, 0x08, 0x10, 20, 2,     16,    72, 54,  true,    true},
};
/* clang-format on */

const struct wf_version *
wf_version_by_magic(uint16_t magic)
{
    for (size_t i = 0; i < ARRAY_LEN(versions); i++)
        if (versions[i].magic == magic)
            return &versions[i];
    return NULL;
}

const struct wf_version *
wf_version_by_number(int server_version_num)
{
    int step = server_version_num >= 100000 ? 10000 : 100;
    for (size_t i = 0; i < ARRAY_LEN(versions); i++)
        if (versions[i].number == server_version_num / step * step)
            return &versions[i];
    return NULL;
}
