#include "verify/matrix_case.h"

const case_suite eigh_suites[] = {{0}};
