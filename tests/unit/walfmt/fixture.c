#include "fixture.h"

#include "unit.h"

#include <glob.h>
#include <stdlib.h>
#include <zlib.h>

const char *const fixture_versions[] = {"9.5", "9.6", "10", "11", "12", "13",
                                        "14",  "15",  "16", "17", "18", "19"};

struct wc_buf
fixture_load_file(const char *path)
{
    enum { STEP = 1 << 20 };
    gzFile file = gzopen(path, "r");
    ck_assert_msg(file, "cannot open %s", path);
    struct wc_buf content = {0};
    for (int count; (count = gzread(file, wc_buf_reserve(&content, STEP), STEP)) > 0;)
        content.len += (size_t)count;
    ck_assert_int_eq(gzclose(file), Z_OK);
    return content;
}

struct wc_buf
fixture_load_segment(const char *version)
{
    char *pattern = wc_format("%s/fixtures/%s/00000001*.gz", SOURCE_ROOT, version);
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    struct wc_buf segment = fixture_load_file(found.gl_pathv[0]);
    globfree(&found);
    free(pattern);
    return segment;
}

struct wf_record
fixture_record(uint8_t rmgr, uint8_t info, struct wc_bytes main_data)
{
    return (struct wf_record){
        .lsn = 0x1000028,
        .version = wf_version_by_number(150000),
        .rmgr = rmgr,
        .info = info,
        .main = main_data,
    };
}
