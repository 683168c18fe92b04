/* What a route is, and how a request finds its own. The server is given the table, and knows no route. */
#ifndef SERVER_HTTP_ROUTING_H
#define SERVER_HTTP_ROUTING_H

#include "server/http/request.h"

typedef enum { FOR_ANYONE, FOR_KEYS, FOR_TRAINERS } route_audience;

/* Which setting limits the body. Only an upload or a model may be a form. */
typedef enum { BODY_NONE, BODY_JSON, BODY_MODEL, BODY_UPLOAD } route_body;

typedef struct {
    const char *method; /* GET serves HEAD too */
    const char *path;   /* with at most one {piece} */
    route_audience audience;
    route_body body;
    http_place place;
    http_step *step;
} route;

typedef struct {
    const route *rows;
    size_t count;
} route_table;

typedef struct {
    const route *route; /* NULL if none takes this method and path */
    size_t index;       /* in the table; its count for none */
    char argument[128];
    char allowed[48]; /* the methods that the path takes, as the Allow header lists them */
} route_match;

void route_find(const route_table *table, const char *method, const char *path, route_match *match);

#endif
