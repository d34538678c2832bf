/* Where the isn extension puts the hyphens of a number. */
#ifndef WALFMT_VALUES_ISN_RANGES_H
#define WALFMT_VALUES_ISN_RANGES_H

#include "walfmt/base.h"

enum { WF_ISN_DIGITS = 13 };

/* digits is a string of WF_ISN_DIGITS. Bit i of the result is set if a hyphen precedes digit i. */
unsigned wf_isn_hyphens(const char *digits);

#endif
