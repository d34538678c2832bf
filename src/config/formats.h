/*
 * The table of output formats. ROW(x) makes x a value of --format, and src/format defines
 * "const struct format x_format" for it. The table is in this layer because the settings check
 * --format and list its values.
 */
#ifndef WALCAP_CONFIG_FORMATS_H
#define WALCAP_CONFIG_FORMATS_H

#define EACH_FORMAT(ROW)                                                                           \
    ROW(json)                                                                                      \
    ROW(test_decoding)                                                                             \
    ROW(wal2json)                                                                                  \
    ROW(debezium)                                                                                  \
    ROW(sql)

/* The names as one text, with "|" between them. */
#define FORMAT_NAMES (&EACH_FORMAT(BAR_AND_NAME)[1])
#define BAR_AND_NAME(name) "|" #name

#endif
