<?php
// Sleeps in nap() and waits for a lock in contend(). Prints the seconds that each took.

function nap()
{
    for ($i = 0; $i < 60; $i++) {
        usleep(25000);
    }
}

function contend()
{
    flock(fopen('lock', 'c'), LOCK_EX);
}

function timed($function)
{
    $start = hrtime(true);
    $function();
    echo (hrtime(true) - $start) / 1e9, "\n";
}

for ($i = 0; $i < 20; $i++) {
    usleep(10000);
}
timed('nap');
$holder = popen('flock lock sh -c "echo; sleep 0.5"', 'r');
fgets($holder);
timed('contend');
