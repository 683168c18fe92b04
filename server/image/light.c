#include "server/image/light.h"

#include <math.h>
#include <pthread.h>

const double light_srgb_primaries[8] = {0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06};

colour_matrix matrix_product(colour_matrix left, colour_matrix right) {
    colour_matrix product = {0};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            for (int k = 0; k < 3; k++)
                product.rows[row][column] += left.rows[row][k] * right.rows[k][column];
    return product;
}

static double cofactor(const colour_matrix *matrix, int row, int column) {
    const double *above = matrix->rows[(row + 1) % 3], *below = matrix->rows[(row + 2) % 3];
    const int left = (column + 1) % 3, right = (column + 2) % 3;
    return above[left] * below[right] - above[right] * below[left];
}

colour_matrix matrix_inverse(colour_matrix matrix) {
    double determinant = 0;
    for (int column = 0; column < 3; column++)
        determinant += matrix.rows[0][column] * cofactor(&matrix, 0, column);
    colour_matrix inverse;
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            inverse.rows[column][row] = cofactor(&matrix, row, column) / determinant;
    return inverse;
}

/* Each primary is scaled so that the three add up to white. */
colour_matrix light_to_xyz(const double primaries[8]) {
    colour_matrix directions, amounts = {0};
    for (int c = 0; c < 3; c++) {
        const double x = primaries[2 + 2 * c], y = primaries[3 + 2 * c];
        directions.rows[0][c] = x;
        directions.rows[1][c] = y;
        directions.rows[2][c] = 1 - x - y;
    }
    const colour_matrix inverse = matrix_inverse(directions);
    const double x = primaries[0], y = primaries[1];
    for (int c = 0; c < 3; c++)
        amounts.rows[c][c] =
            (inverse.rows[c][0] * x + inverse.rows[c][1] * y + inverse.rows[c][2] * (1 - x - y)) / y;
    return matrix_product(directions, amounts);
}

static uint16_t srgb_table[UINT16_MAX + 1];

static void fill_srgb_table(void) {
    for (int index = 0; index <= UINT16_MAX; index++) {
        const double light = (double)index / UINT16_MAX;
        const double coded = light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055;
        srgb_table[index] = (uint16_t)lround(coded * UINT16_MAX);
    }
}

const uint16_t *light_srgb_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_srgb_table);
    return srgb_table;
}
