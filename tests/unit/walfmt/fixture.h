/* The WAL that real servers wrote for fixtures/workload.sql, and records made by hand. */
#ifndef TESTS_UNIT_FIXTURE_H
#define TESTS_UNIT_FIXTURE_H

#include "../../fuzz/seeds.h"
#include "walfmt/buf.h"

extern const char *const fixture_versions[12];

/* These fail the test if there is no such file. The caller frees the buffer. */
struct wc_buf fixture_load_file(const char *path);
struct wc_buf fixture_load_segment(const char *version);

/* A record of PostgreSQL 15 at 0/1000028, without blocks. */
struct wf_record fixture_record(uint8_t rmgr, uint8_t info, struct wc_bytes main_data);

#define ZEROS_4 "\0\0\0\0"
#define ZEROS_8 ZEROS_4 ZEROS_4

#endif
