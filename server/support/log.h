/* The daemon's log: one JSON object a line on standard error. */
#ifndef SERVER_SUPPORT_LOG_H
#define SERVER_SUPPORT_LOG_H

#include <jansson.h>

/* Writes the time, the event's name and the members of `fields`, which it takes over and which may be
 * NULL. A line is dropped rather than waited for when nothing is reading the log. */
void log_event(const char *event, json_t *fields);

unsigned long log_dropped_lines(void);

#endif
