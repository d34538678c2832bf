/* Places in the WAL, as people and file names write them. */
#ifndef WALCAP_BASE_POSITION_H
#define WALCAP_BASE_POSITION_H

#include "walfmt/base.h"

enum { SEGMENT_NAME_LEN = 24 };

struct position_text {
    char text[48];
};

struct number_text {
    char text[24];
};

/* For a statement's parameter. */
struct number_text number_text(int64_t number);

/* 0000000100000000000000FA */
struct position_text segment_name(uint32_t timeline, uint64_t lsn, uint32_t segment_size);

/* 0000000100000000000000FA, 61296 */
struct position_text position_name(uint32_t timeline, uint64_t lsn, uint32_t segment_size);

/* 0/FA00EF70 */
struct position_text lsn_name(uint64_t lsn);

/* An insert position lies past a new page's header, where the last record ended before it. */
uint64_t lsn_before_page_header(uint64_t lsn, uint32_t segment_size);

WC_MUST_CHECK bool lsn_parse(const char *text, uint64_t *lsn);

/* Reads the segment name that text starts with. *lsn is where the segment starts. */
WC_MUST_CHECK bool segment_name_parse(const char *text, uint32_t segment_size, uint32_t *timeline,
                                      uint64_t *lsn);

/* Reads an LSN or "SEGMENT, OFFSET". */
WC_MUST_CHECK bool position_parse(const char *text, uint32_t segment_size, uint64_t *lsn);

#endif
