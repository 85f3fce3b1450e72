/* A joint controller in C that takes its feedforward torque from a node, and outlives that node.
 *
 *     sudo apt install libzmq3-dev libmsgpack-dev
 *     make && ./controller &
 *     streamllm node --inputs 3 --outputs 1 --snapshot joint.msgpack
 *
 * Stop the node mid-motion and start it again. Feedback alone must be able to hold the joint: the
 * feedforward is clamped, fades out while answers are missing, and fades back in.
 *
 *     ./controller [SUB PUB [DEADLINE_SECONDS]]
 */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <zmq.h>

#include "node_link.h"

static const double DT = 0.002;               /* s */
static const double KP = 60, KD = 6;          /* Nm/rad, Nm s/rad */
static const double MAX_FEEDFORWARD = 10;     /* Nm */
static const double FADE_OUT = 0.1, FADE_IN = 0.5; /* s */
static const int STEPS_PER_REPORT = 250;

static volatile sig_atomic_t stopping;

static void stop(int signal) { stopping = signal; }

static double clamp(double value, double low, double high) { return fmin(fmax(value, low), high); }

/* Stands in for the hardware: a pendulum with friction. The state is (q, qd, qdd). */
static void move_joint(double state[3], double torque) {
    state[2] = (torque - 4 * sin(state[0]) - 0.3 * state[1] - 0.2 * tanh(10 * state[1])) / 0.25;
    state[1] += state[2] * DT;
    state[0] += state[1] * DT;
}

static void sleep_until(double moment) {
    struct timespec time = {(time_t)moment, (long)(fmod(moment, 1) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

int main(int argc, char **argv) {
    const char *sub = argc > 2 ? argv[1] : "tcp://127.0.0.1:5555";
    const char *pub = argc > 2 ? argv[2] : "tcp://127.0.0.1:5556";
    const double patience = argc > 3 ? atof(argv[3]) : DT / 2;
    node_link link;
    if (!link_open(&link, sub, pub, 3, 1)) {
        fprintf(stderr, "cannot bind %s and connect to %s: %s\n", sub, pub, zmq_strerror(zmq_errno()));
        return 1;
    }
    signal(SIGINT, stop);
    signal(SIGTERM, stop);

    double state[3] = {0, 2, 0}, torque = 0, learned = 0, trust = 0, worst = 0;
    for (long step = 1; !stopping; step++) {
        const double start = now(), t = (step - 1) * DT;
        const double goal[3] = {sin(2 * t), 2 * cos(2 * t), -4 * sin(2 * t)};

        const bool answered = link_predict(&link, state, &torque, goal, &learned, start + patience);
        trust = clamp(trust + (answered ? DT / FADE_IN : -DT / FADE_OUT), 0, 1);
        torque = trust * clamp(learned, -MAX_FEEDFORWARD, MAX_FEEDFORWARD) +
                 KP * (goal[0] - state[0]) + KD * (goal[1] - state[1]);

        worst = fmax(worst, fabs(goal[0] - state[0]));
        if (step % STEPS_PER_REPORT == 0) {
            printf("%6.1f s  feedforward %3.0f %%  worst error %.4f rad\n", t, 100 * trust, worst);
            fflush(stdout);
            worst = 0;
        }
        move_joint(state, torque);
        sleep_until(start + DT);
    }
    link_close(&link);
    return 0;
}
