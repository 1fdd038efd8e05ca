/* Each output is a curve of the sum of its branches, plus a disturbance. A branch takes one input through a curve,
 * a dead time and some first-order modes. Do not compile it with -ffast-math, which hides NaN. */
#include "$name.h"

#include <math.h>

#define RULES $rules

typedef struct {
    double width, centres[RULES], constants[RULES], slopes[RULES], end_slopes[2];
} curve;

typedef struct {
    int first, length; /* Its ring in the state's past. */
} line;

typedef struct {
    double pole[2], residue[2];
} mode;

typedef struct {
    int input, curve, delay, first_mode, end_mode;
    double centre, span, reach, balance, fraction, direct, slope;
} branch;

typedef struct {
    int curve, first_branch, end_branch;
    double centre, span, curve_centre, curve_span, drive_kept, load_kept;
} head;

const char *const ${name}_input_names[${NAME}_INPUTS] = $input_names;
const char *const ${name}_output_names[${NAME}_OUTPUTS] = $output_names;
const double ${name}_latest_inputs[${NAME}_INPUTS] = $latest;

/* The first stands for no curve. */
static const curve curves[] = $curves;
static const line lines[] = $lines;
static const mode modes[] = $modes;
static const branch branches[] = $branches;
static const head heads[] = $heads;
static const ${name}_state present = $present;

static double limited(double x, double size) { return x < -size ? -size : x > size ? size : x; }

static double curved(int which, double x) {
    const curve *own = curves;
    double within = limited(x, 1), total = 0, conclusion = 0;
    int i;
    if (which < 1 || which >= (int)(sizeof curves / sizeof *curves)) return x;
    own += which;
    for (i = 0; i < RULES; i++) {
        double distance = (within - own->centres[i]) / own->width, firing = exp(-distance * distance);
        total += firing;
        conclusion += firing * (own->constants[i] + own->slopes[i] * within);
    }
    return within + conclusion / total + own->end_slopes[x > 0] * (x - within);
}

static double input_at(const ${name}_state *state, const double *u, int input, int age) {
    if (!age) return isnan(u[input]) ? state->held[input] : u[input];
    return state->past[lines[input].first + (state->newest[input] + age - 1) % lines[input].length];
}

static double drive_at(const ${name}_state *state, const double *u, const branch *own, int age) {
    double scaled = (input_at(state, u, own->input, age) - own->centre) / own->span;
    return curved(own->curve, limited(scaled, own->reach)) - own->balance;
}

static double drive_of(const ${name}_state *state, const double *u, const branch *own) {
    double drive = drive_at(state, u, own, own->delay);
    return own->fraction > 0 ? drive + own->fraction * (drive_at(state, u, own, own->delay - 1) - drive) : drive;
}

void ${name}_start(${name}_state *state) { *state = present; }

void ${name}_output(const ${name}_state *state, const double *u, double *y) {
    int o, b, m;
    for (o = 0; o < ${NAME}_OUTPUTS; o++) {
        const head *top = &heads[o];
        double total = 0;
        for (b = top->first_branch; b < top->end_branch; b++) {
            const branch *own = &branches[b];
            if (own->direct != 0) total += own->direct * drive_of(state, u, own);
            total += own->slope * state->integrals[b];
            for (m = own->first_mode; m < own->end_mode; m++)
                total += modes[m].residue[0] * state->modes[m][0] - modes[m].residue[1] * state->modes[m][1];
        }
        total = top->curve_span * curved(top->curve, (total - top->curve_centre) / top->curve_span);
        y[o] = top->centre + top->span * (total + state->disturbances[o].level + state->disturbances[o].load);
    }
}

void ${name}_step(${name}_state *state, const double *u, double *y) {
    int i, b, m;
    ${name}_output(state, u, y);
    for (b = 0; b < $branch_count; b++) {
        const branch *own = &branches[b];
        double drive = drive_of(state, u, own);
        if (own->slope != 0) state->integrals[b] += drive;
        for (m = own->first_mode; m < own->end_mode; m++) {
            /* The small number keeps the decay clear of denormal ones, which are slow. */
            double real = state->modes[m][0] - drive + 1e-30, imag = state->modes[m][1] + 1e-30;
            state->modes[m][0] = drive + modes[m].pole[0] * real - modes[m].pole[1] * imag;
            state->modes[m][1] = modes[m].pole[0] * imag + modes[m].pole[1] * real;
        }
    }
    for (i = 0; i < ${NAME}_OUTPUTS; i++) {
        state->disturbances[i].level += state->disturbances[i].ramp;
        state->disturbances[i].load = state->disturbances[i].drive + heads[i].load_kept * state->disturbances[i].load;
        state->disturbances[i].drive *= heads[i].drive_kept;
    }
    for (i = 0; i < ${NAME}_INPUTS; i++) {
        state->held[i] = input_at(state, u, i, 0);
        if (!lines[i].length) continue;
        state->newest[i] = (state->newest[i] + lines[i].length - 1) % lines[i].length;
        state->past[lines[i].first + state->newest[i]] = state->held[i];
    }
}

void ${name}_correct(${name}_state *state, int output, double change) {
    if (output >= 0 && output < ${NAME}_OUTPUTS && isfinite(change))
        state->disturbances[output].level += change / heads[output].span;
}
