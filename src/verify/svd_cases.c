#include "verify/matrix_case.h"

const case_suite svd_suites[] = {{0}};
