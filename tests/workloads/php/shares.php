<?php
// `shares.php SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light.

require __DIR__ . '/cpu.php';

function heavy($unit)
{
    return spin(6 * $unit);
}

function medium($unit)
{
    return spin(3 * $unit);
}

function light($unit)
{
    return spin($unit);
}

function run($seconds)
{
    // Rounds of varying length and order cannot fall into step with the sampler or the scheduler.
    mt_srand(1);
    $parts = ['heavy', 'medium', 'light'];
    while (cpu_seconds() < $seconds) {
        $unit = mt_rand(200000, 600000);
        shuffle($parts);
        foreach ($parts as $part) {
            $part($unit);
        }
    }
}

function main($seconds)
{
    run($seconds);
}

main((float) $argv[1]);
