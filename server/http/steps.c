/* Runs a route's steps, each in its place. While any runs off the connection's thread the exchange is
 * "away": its connection is suspended, so libmicrohttpd can neither touch nor free it. */
#include "server/http/internal.h"
#include "server/support/clock.h"

#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

bool http_then(http_request *request, http_place place, http_step *step) {
    exchange_of(request)->place = place;
    exchange_of(request)->next = step;
    return true;
}

/* Runs the next step, and those after it that can run on the same thread. */
static void run_steps(exchange *ex, http_place here) {
    while (ex->next && (ex->place == HTTP_INLINE || ex->place == here) && !ex->wait_until) {
        http_step *step = ex->next;
        ex->next = NULL;
        mrf_error error = {MRF_INTERNAL, "the request failed without a reason; please report this"};
        if (!step(&ex->request, &error)) {
            ex->error = error;
            ex->next = NULL;
        }
    }
}

static void queue_blocking(exchange *ex) {
    ex->is_waiting = false;
    ex->wait_until = 0;
    TAILQ_INSERT_TAIL(&ex->server->blocking, ex, blocking_link);
    pthread_cond_signal(&ex->server->blocking_wake);
}

static bool refuse_as_stopping(exchange *ex) {
    return mrf_fail(&ex->error, MRF_UNAVAILABLE,
                    "the daemon is stopping; send the request again once it is back");
}

static void run_on_worker(work_item *work, const mrf_context *context) {
    exchange *ex = work->data;
    ex->request.context = context;
    ex->request.work = work;
    if (mrf_keep_going(context, &ex->error))
        run_steps(ex, HTTP_WORKER);
    ex->request.context = NULL;
    ex->request.work = NULL;
}

static void carry_on(exchange *ex);

static void leave_worker(work_item *work) {
    exchange *ex = work->data;
    if (ex->error.status == MRF_CANCELLED && work->ran_too_long)
        mrf_error_set(&ex->error, MRF_UNPROCESSABLE,
                      "the work took over %g seconds of computing (max_work_seconds); send it as a job",
                      work->max_seconds);
    else if (ex->error.status == MRF_CANCELLED && ex->server->is_draining)
        refuse_as_stopping(ex);
    carry_on(ex);
}

/* Hands the next step to its place. The server's lock is held. */
static bool dispatch(exchange *ex) {
    http_server *server = ex->server;
    if (ex->place == HTTP_WORKER) {
        ex->work.owner = ex->request.caller.name;
        ex->work.max_seconds = server->settings->max_work_seconds;
        ex->work.data = ex;
        ex->work.run = run_on_worker;
        ex->work.finished = leave_worker;
        return server->is_closed ? refuse_as_stopping(ex)
                                 : pool_submit(server->parts->pool, &ex->work, &ex->error);
    }
    if (ex->wait_until && !ex->is_notified && http_may_wait(&ex->request))
        ex->is_waiting = true;
    else
        queue_blocking(ex);
    return true;
}

/* After a step off the connection's thread: sends the exchange to its next place, or home. */
static void carry_on(exchange *ex) {
    http_server *server = ex->server;
    const bool is_done = !ex->next || has_failed(ex);
    if (is_done)
        upload_release(ex, has_failed(ex) ? 0 : ex->reply_memory);
    pthread_mutex_lock(&server->lock);
    if (is_done || !dispatch(ex)) {
        TAILQ_REMOVE(&server->away, ex, away_link);
        MHD_resume_connection(ex->connection);
    }
    pthread_mutex_unlock(&server->lock);
}

bool steps_begin(exchange *ex) {
    http_server *server = ex->server;
    ex->is_decided = true;
    http_then(&ex->request, ex->match.route->place, ex->match.route->step);
    run_steps(ex, HTTP_INLINE);
    if (!ex->next)
        return true;
    /* The way home takes this lock too, so nothing is resumed before it is suspended. */
    pthread_mutex_lock(&server->lock);
    const bool is_away = server->is_closed ? refuse_as_stopping(ex) : dispatch(ex);
    if (is_away) {
        peer_allow(ex->peer, INFINITY);
        TAILQ_INSERT_TAIL(&server->away, ex, away_link);
        MHD_suspend_connection(ex->connection);
    }
    pthread_mutex_unlock(&server->lock);
    return !is_away;
}

void *steps_blocking_thread(void *argument) {
    http_server *server = argument;
    pthread_mutex_lock(&server->lock);
    while (!server->is_finished) {
        exchange *ex = TAILQ_FIRST(&server->blocking);
        if (!ex) {
            pthread_cond_wait(&server->blocking_wake, &server->lock);
            continue;
        }
        TAILQ_REMOVE(&server->blocking, ex, blocking_link);
        pthread_mutex_unlock(&server->lock);
        run_steps(ex, HTTP_BLOCKING);
        carry_on(ex);
        pthread_mutex_lock(&server->lock);
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

void http_watch(http_request *request, const char *topic) {
    exchange *ex = exchange_of(request);
    pthread_mutex_lock(&ex->server->lock);
    snprintf(ex->topic, sizeof ex->topic, "%s", topic);
    ex->is_notified = false;
    pthread_mutex_unlock(&ex->server->lock);
}

bool http_wait(http_request *request, double seconds, http_step *step) {
    exchange_of(request)->wait_until = clock_seconds() + seconds;
    return http_then(request, HTTP_BLOCKING, step);
}

bool http_may_wait(const http_request *request) {
    const exchange *ex = exchange_of(request);
    return !ex->client_has_left && !ex->server->is_draining;
}

void http_notify(http_server *server, const char *topic) {
    pthread_mutex_lock(&server->lock);
    exchange *ex = NULL;
    TAILQ_FOREACH(ex, &server->away, away_link) {
        if (topic && strcmp(topic, ex->topic) != 0)
            continue;
        ex->is_notified = true;
        if (ex->is_waiting)
            queue_blocking(ex);
    }
    pthread_mutex_unlock(&server->lock);
}

/* libmicrohttpd does not watch a suspended connection. */
static bool has_hung_up(const peer *client) {
    struct pollfd probe = {.fd = client->socket, .events = POLLRDHUP};
    return poll(&probe, 1, 0) == 1;
}

void steps_sweep(http_server *server) {
    pthread_mutex_lock(&server->lock);
    const double now = clock_seconds();
    exchange *ex = NULL;
    TAILQ_FOREACH(ex, &server->away, away_link) {
        if (!ex->client_has_left && has_hung_up(ex->peer))
            ex->client_has_left = true;
        if ((ex->client_has_left || server->is_closed) && !ex->work.is_cancelled)
            pool_cancel(server->parts->pool, &ex->work);
        if (ex->is_waiting && (now >= ex->wait_until || !http_may_wait(&ex->request)))
            queue_blocking(ex);
    }
    pthread_mutex_unlock(&server->lock);
}

void steps_close(http_server *server) {
    pthread_mutex_lock(&server->lock);
    server->is_closed = true;
    while (!TAILQ_EMPTY(&server->away)) {
        pthread_mutex_unlock(&server->lock);
        steps_sweep(server);
        usleep(5000);
        pthread_mutex_lock(&server->lock);
    }
    pthread_mutex_unlock(&server->lock);
}
