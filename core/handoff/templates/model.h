/* A process model from livesysid, as it stood before sample $next_offset. It is C99, and allocates nothing.
 * Signals are in their own units, in the order of the lists of names. One step is one sample. */
#ifndef ${NAME}_H
#define ${NAME}_H

#ifdef __cplusplus
extern "C" {
#endif

#define ${NAME}_INPUTS $inputs
#define ${NAME}_OUTPUTS $outputs
/* In seconds, or 1 if the session has no sample time. */
#define ${NAME}_SAMPLE_TIME $period

/* In UTF-8. */
extern const char *const ${name}_input_names[${NAME}_INPUTS];
extern const char *const ${name}_output_names[${NAME}_OUTPUTS];
/* The inputs at the session's latest sample. */
extern const double ${name}_latest_inputs[${NAME}_INPUTS];

/* All that changes. Copy it to forecast without losing your place. */
typedef struct {
    double held[${NAME}_INPUTS];
    double past[$past_count];
    int newest[${NAME}_INPUTS];
    double modes[$mode_count][2];
    double integrals[$branch_count];
    struct {
        double level, ramp, drive, load;
    } disturbances[${NAME}_OUTPUTS];
} ${name}_state;

/* Sets the state to the session's. */
void ${name}_start(${name}_state *state);

/* Gives the outputs y at the next sample, if its inputs are u. An input that is NaN holds its last value. */
void ${name}_output(const ${name}_state *state, const double *u, double *y);

/* The same, and moves the state past that sample. */
void ${name}_step(${name}_state *state, const double *u, double *y);

/* Shifts an output from now on. To follow a load, pass a share of measured - y after each step. */
void ${name}_correct(${name}_state *state, int output, double change);

#ifdef __cplusplus
}
#endif

#endif
