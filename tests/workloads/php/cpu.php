<?php

function cpu_seconds()
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin($rounds)
{
    $total = 0;
    for ($i = 0; $i < $rounds; $i++) {
        $total += ($i & 1023) * 3 % 7; // a larger number would take longer to divide
    }
    return $total;
}
