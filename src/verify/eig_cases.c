#include "verify/matrix_case.h"

const case_suite eig_suites[] = {{0}};
