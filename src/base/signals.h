/* Turns signals into requests that the work takes up at a safe point. */
#ifndef WALCAP_BASE_SIGNALS_H
#define WALCAP_BASE_SIGNALS_H

#include <pthread.h>

#include "walfmt/base.h"

/*
 * SIGINT and SIGTERM ask for a stop; the process exits 1 if it still runs after the grace period,
 * or on a second such signal. SIGHUP asks for files to be reopened. SIGPIPE is ignored.
 */
void signals_install(int64_t grace_period_ms);

bool signals_stop_requested(void);

/* How many SIGHUPs have come. Whoever holds a file reopens it when this changes. */
unsigned signals_hangups(void);

/* Sleeps, but returns false as soon as a stop is requested. */
bool signals_sleep(int64_t ms);

/* For the main thread: sleeps until a signal, signals_wake or the time is up. */
void signals_wait(int64_t ms);
void signals_wake(void);

/* Starts a thread that takes no signal, so that each one interrupts the main thread. */
WC_MUST_CHECK enum wc_status signals_start_thread(pthread_t *thread, void *(*run)(void *),
                                                  void *argument, struct wc_error *err);

/* A non-blocking eventfd. Aborts when there is none to be had, as wc_alloc does. */
int signals_event_new(void);

#endif
