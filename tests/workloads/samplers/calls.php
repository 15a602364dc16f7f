<?php
// `calls.php SECONDS`: calls two short chains by turns, for that much CPU time.

require __DIR__ . '/../php/cpu.php';

function left_3($x) { return $x + 1; }
function left_2($x) { return left_3($x) + 1; }
function left_1($x) { return left_2($x) + 1; }
function right_3($x) { return $x + 1; }
function right_2($x) { return right_3($x) + 1; }
function right_1($x) { return right_2($x) + 1; }

function run($seconds)
{
    while (cpu_seconds() < $seconds) {
        for ($i = 0; $i < 50000; $i++) {
            left_1($i);
            right_1($i);
        }
    }
}

run((float) $argv[1]);
