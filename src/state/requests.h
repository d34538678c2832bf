/*
 * How verify and cutover ask a running node for something. Requests and answers are NOTIFYs, which
 * take no privilege and leave nothing behind. They pass through the source, or through the state
 * database if the source is a standby. A request is lost on a node that is not listening, so the
 * asker repeats it, and the node knows a repeat by its token.
 */
#ifndef WALCAP_STATE_REQUESTS_H
#define WALCAP_STATE_REQUESTS_H

#include "postgres/pg.h"

enum request_verb {
    REQUEST_LOOK,    /* follow now what the source has changed outside the stream */
    REQUEST_HOLD,    /* stop the stream where a snapshot stands, and answer with its name */
    REQUEST_RELEASE, /* go on; fails if the stream has not stood exactly there */
    REQUEST_RESYNC,  /* resync the marked tables, with a line for each that has changed */
    REQUEST_REACH,   /* apply all up to lsn, and answer with the last commit that had a change */
    REQUEST_LEVEL,   /* the same, and give the target all that is not in the stream */
    REQUEST_DRAIN,   /* the same just after that, so only for the sequences that have moved */
    /* After a cut-over at lsn: a line once it writes no more, then as REQUEST_REACH, then exit. */
    REQUEST_END,
    REQUEST_VERBS,
};

struct request {
    int64_t node;
    uint64_t token;
    enum request_verb verb;
    uint64_t lsn;
    int asker; /* its backend; set by request_parse */
};

/* Any number of lines come before one of the other two. */
enum answer_kind { ANSWER_LINE = '.', ANSWER_DONE = '+', ANSWER_FAILED = '-' };

/* For the node. */

WC_MUST_CHECK enum wc_status requests_listen(struct pg *pg, struct wc_error *err);
bool request_parse(const PGnotify *notice, struct request *out);
WC_MUST_CHECK enum wc_status request_answer(struct pg *pg, const struct request *request,
                                            enum answer_kind kind, const char *text,
                                            struct wc_error *err);

/* For the asker. */

WC_MUST_CHECK enum wc_status answers_listen(struct pg *pg, struct wc_error *err);
WC_MUST_CHECK enum wc_status request_send(struct pg *pg, const struct request *request,
                                          struct wc_error *err);

/* The text of an answer to that request, lent from notice; NULL if it is none. */
const char *answer_parse(const PGnotify *notice, const struct request *request,
                         enum answer_kind *kind);

#endif
