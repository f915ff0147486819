#include "verify/matrix_case.h"

const case_suite qr_suites[] = {{0}};
