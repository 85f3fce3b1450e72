/* A simulator that knows nothing of Python. It calls a learner through a function pointer. */
#include <math.h>
#include <stddef.h>

typedef int (*step_function)(void *state, const double *x, size_t n_x, const double *y, size_t n_y,
                             double *out, size_t n_out);

/* Returns the RMS error of the predicted friction over the second half, or -1 after a refusal. */
double simulate(step_function step, void *state, int n_steps) {
    double squares = 0;
    for (int i = 0; i < n_steps; i++) {
        double speed = 2 * sin(0.003 * i), predicted;
        double friction = 1.5 * tanh(speed / 0.3) + 0.8 * speed;
        if (step(state, &speed, 1, &friction, 1, &predicted, 1) != 0) return -1;
        if (i >= n_steps / 2) squares += (predicted - friction) * (predicted - friction);
    }
    return sqrt(squares / (n_steps - n_steps / 2));
}
