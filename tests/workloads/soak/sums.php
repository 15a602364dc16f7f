<?php
// See sums.c. PHP frees no function before its request ends.

while (fscanf(STDIN, '%d %d', $number, $steps) === 2) {
    eval(str_replace('NUMBER', $number, '
        function inner_NUMBER($steps) {
            $total = 0;
            for ($i = 0; $i < $steps; $i++) {
                $total = ($total + $i * NUMBER) % 1000003;
            }
            return $total;
        }
        function outer_NUMBER($steps) {
            return inner_NUMBER($steps);
        }'));
    echo "outer_$number"($steps), "\n";
}
