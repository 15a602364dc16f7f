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
        $total += $i * $i % 7;
    }
    return $total;
}
