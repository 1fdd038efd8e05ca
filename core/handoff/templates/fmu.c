/* The model as an FMI 2.0 co-simulation unit. Value references count the inputs and then the outputs.
 * Inputs are read at each multiple of the sample time from the start, and outputs are held in between. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "$name.c"

/* The standard's binary interface, so that no header is needed. An importer that links statically sets a prefix. */
#ifndef fmi2Functions_h
typedef enum { fmi2OK, fmi2Warning, fmi2Discard, fmi2Error } fmi2Status;
typedef enum { fmi2ModelExchange, fmi2CoSimulation } fmi2Type;
typedef enum { fmi2DoStepStatus } fmi2StatusKind;
typedef struct {
    void (*logger)(void *, const char *, fmi2Status, const char *, const char *, ...);
    void *(*allocateMemory)(size_t, size_t);
    void (*freeMemory)(void *);
    void (*stepFinished)(void *, fmi2Status);
    void *componentEnvironment;
} fmi2CallbackFunctions;
#endif
#define JOINED(a, b) a##b
#define PREFIXED(a, b) JOINED(a, b)
#if defined(FMI2_FUNCTION_PREFIX)
#define FMI(type, name) type PREFIXED(FMI2_FUNCTION_PREFIX, fmi2##name)
#elif defined(_WIN32)
#define FMI(type, name) __declspec(dllexport) type fmi2##name
#else
#define FMI(type, name) __attribute__((visibility("default"))) type fmi2##name
#endif

#define INPUTS ${NAME}_INPUTS
#define SIGNALS (INPUTS + ${NAME}_OUTPUTS)
/* Times within this share of a sample are the same. */
#define CLOSE 1e-6

typedef struct {
    ${name}_state model;
    double values[SIGNALS], start, samples;
    int on_sample;
} progress;

typedef struct {
    progress now;
    fmi2CallbackFunctions callbacks;
    char name[];
} instance;

static fmi2Status refuse(void *c, const char *why) {
    instance *own = c;
    if (own && own->callbacks.logger)
        own->callbacks.logger(own->callbacks.componentEnvironment, own->name, fmi2Error, "logStatusError", "%s", why);
    return fmi2Error;
}

static progress *now_of(void *c) { return &((instance *)c)->now; }

static fmi2Status reset(void *c) {
    progress *now = now_of(c);
    ${name}_start(&now->model);
    memcpy(now->values, ${name}_latest_inputs, sizeof ${name}_latest_inputs);
    now->start = now->samples = 0;
    now->on_sample = 1;
    return fmi2OK;
}

FMI(const char *, GetTypesPlatform)(void) { return "default"; }
FMI(const char *, GetVersion)(void) { return "2.0"; }

FMI(void *, Instantiate)(const char *name, fmi2Type type, const char *guid, const char *resources,
                         const fmi2CallbackFunctions *callbacks, int visible, int logging) {
    instance *own = name && callbacks ? calloc(1, sizeof *own + strlen(name) + 1) : NULL;
    if (!own) return NULL;
    memcpy(&own->callbacks, callbacks, sizeof *callbacks);
    memcpy(own->name, name, strlen(name));
    if (type != fmi2CoSimulation || !guid || strcmp(guid, "$guid")) {
        refuse(own, "This is a co-simulation unit, and needs the model description that came with it.");
        free(own);
        return NULL;
    }
    reset(own);
    return own;
}

FMI(void, FreeInstance)(void *c) { free(c); }
FMI(fmi2Status, Reset)(void *c) { return reset(c); }

FMI(fmi2Status, SetupExperiment)(void *c, int tolerant, double tolerance, double start, int stops, double stop) {
    now_of(c)->start = start;
    return fmi2OK;
}

FMI(fmi2Status, GetReal)(void *c, const unsigned *references, size_t count, double *values) {
    progress *now = now_of(c);
    size_t i;
    if (now->on_sample) ${name}_output(&now->model, now->values, now->values + INPUTS);
    for (i = 0; i < count; i++) {
        if (references[i] >= SIGNALS) return refuse(c, "There is no such variable.");
        values[i] = now->values[references[i]];
    }
    return fmi2OK;
}

FMI(fmi2Status, SetReal)(void *c, const unsigned *references, size_t count, const double *values) {
    size_t i;
    for (i = 0; i < count; i++) {
        if (references[i] >= INPUTS) return refuse(c, "Only an input can be set.");
        now_of(c)->values[references[i]] = values[i];
    }
    return fmi2OK;
}

FMI(fmi2Status, DoStep)(void *c, double time, double step, int final) {
    progress *now = now_of(c);
    double end = (time + step - now->start) / ${NAME}_SAMPLE_TIME;
    if (!(step >= 0 && end < 1e15)) return refuse(c, "A step must go forward, to a finite time.");
    for (; now->samples < end - CLOSE; now->samples++) ${name}_step(&now->model, now->values, now->values + INPUTS);
    now->on_sample = now->samples < end + CLOSE;
    return fmi2OK;
}

FMI(fmi2Status, GetFMUstate)(void *c, void **saved) {
    if (!*saved && !(*saved = malloc(sizeof(progress)))) return refuse(c, "There is no memory left.");
    memcpy(*saved, now_of(c), sizeof(progress));
    return fmi2OK;
}

FMI(fmi2Status, SetFMUstate)(void *c, void *saved) {
    memcpy(now_of(c), saved, sizeof(progress));
    return fmi2OK;
}

FMI(fmi2Status, FreeFMUstate)(void *c, void **saved) {
    if (saved) free(*saved), *saved = NULL;
    return fmi2OK;
}

FMI(fmi2Status, SetDebugLogging)(void *c, int on, size_t count, const char *const *categories) { return fmi2OK; }
FMI(fmi2Status, EnterInitializationMode)(void *c) { return fmi2OK; }
FMI(fmi2Status, ExitInitializationMode)(void *c) { return fmi2OK; }
FMI(fmi2Status, Terminate)(void *c) { return fmi2OK; }

/* The standard wants every function, also those that the model description does not offer. */
#define NO_VARIABLES { return count ? refuse(c, "All variables are real.") : fmi2OK; }
#define NOT_OFFERED { return refuse(c, "This function is not offered."); }
#define NO_STATUS { return fmi2Discard; }
FMI(fmi2Status, GetInteger)(void *c, const unsigned *r, size_t count, int *v) NO_VARIABLES
FMI(fmi2Status, GetBoolean)(void *c, const unsigned *r, size_t count, int *v) NO_VARIABLES
FMI(fmi2Status, GetString)(void *c, const unsigned *r, size_t count, const char **v) NO_VARIABLES
FMI(fmi2Status, SetInteger)(void *c, const unsigned *r, size_t count, const int *v) NO_VARIABLES
FMI(fmi2Status, SetBoolean)(void *c, const unsigned *r, size_t count, const int *v) NO_VARIABLES
FMI(fmi2Status, SetString)(void *c, const unsigned *r, size_t count, const char *const *v) NO_VARIABLES
FMI(fmi2Status, SerializedFMUstateSize)(void *c, void *saved, size_t *size) NOT_OFFERED
FMI(fmi2Status, SerializeFMUstate)(void *c, void *saved, char *bytes, size_t size) NOT_OFFERED
FMI(fmi2Status, DeSerializeFMUstate)(void *c, const char *bytes, size_t size, void **saved) NOT_OFFERED
FMI(fmi2Status, GetDirectionalDerivative)(void *c, const unsigned *unknown, size_t n, const unsigned *known, size_t m,
                                          const double *seed, double *v) NOT_OFFERED
FMI(fmi2Status, SetRealInputDerivatives)(void *c, const unsigned *r, size_t n, const int *o, const double *v) NOT_OFFERED
FMI(fmi2Status, GetRealOutputDerivatives)(void *c, const unsigned *r, size_t n, const int *o, double *v) NOT_OFFERED
FMI(fmi2Status, CancelStep)(void *c) NOT_OFFERED
FMI(fmi2Status, GetStatus)(void *c, const fmi2StatusKind kind, fmi2Status *v) NO_STATUS
FMI(fmi2Status, GetRealStatus)(void *c, const fmi2StatusKind kind, double *v) NO_STATUS
FMI(fmi2Status, GetIntegerStatus)(void *c, const fmi2StatusKind kind, int *v) NO_STATUS
FMI(fmi2Status, GetBooleanStatus)(void *c, const fmi2StatusKind kind, int *v) NO_STATUS
FMI(fmi2Status, GetStringStatus)(void *c, const fmi2StatusKind kind, const char **v) NO_STATUS
