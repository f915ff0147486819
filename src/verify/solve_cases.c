#include "verify/matrix_case.h"

const case_suite solve_suites[] = {{0}};
