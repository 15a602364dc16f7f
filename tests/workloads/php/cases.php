<?php
// `cases.php SECONDS CASE...` spends that much CPU time in each of the functions case_CASE.

namespace Shop {
    class Cart
    {
        public function add($rounds)
        {
            $weigh = function () use ($rounds) {
                return self::price($rounds); // the closure's call
            };
            return $weigh();
        }

        private static function price($rounds) // price starts
        {
            $total = 0;
            for ($i = 0; $i < $rounds; $i++) { // the loop
                $total += $i * $i % 7; // its body
            }
            return $total;
        } // price ends

        public function __call($name, $arguments)
        {
            return $this->add($arguments[0]);
        }
    }
}

namespace {
    require __DIR__ . '/cpu.php';

    function größe($object)
    {
        return $object->run();
    }

    function case_names()
    {
        größe(new class {
            public function run()
            {
                return (new Shop\Cart())->missing(100000);
            }
        });
    }

    function compare($a, $b)
    {
        return spin(20) * 0 + $a - $b;
    }

    function case_sort()
    {
        $numbers = range(1, 1000);
        shuffle($numbers);
        usort($numbers, 'compare');
    }

    function digest($text)
    {
        return sha1($text);
    }

    function case_internal()
    {
        digest(str_repeat('x', 500000));
    }

    function inner_generator()
    {
        for ($i = 0; $i < 1000; $i++) {
            yield spin(50);
        }
    }

    function middle_generator()
    {
        yield from inner_generator();
    }

    function outer_generator()
    {
        yield from middle_generator();
    }

    function case_generators()
    {
        foreach (outer_generator() as $value) {
        }
    }

    class Numbers extends ArrayIterator
    {
        public function next(): void
        {
            spin(1000);
            parent::next();
        }
    }

    function iterating_generator()
    {
        yield from new Numbers(range(1, 100));
    }

    function case_iterator()
    {
        foreach (iterating_generator() as $value) {
        }
    }

    function in_fiber()
    {
        for ($i = 0; $i < 50; $i++) {
            Fiber::suspend(spin(20000));
        }
    }

    function case_fiber()
    {
        $fiber = new Fiber('in_fiber');
        for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume()) {
            spin(20000);
        }
    }

    function case_pattern()
    {
        $text = str_repeat('lorem ipsum dolor ', 20) . 'sit42';
        for ($i = 0; $i < 1000; $i++) {
            preg_match('/(\w+)\s(\w+)\s([a-z]+)(\d+)$/', $text);
            preg_match('/^l(o|a)r/', $text);
        }
    }

    function descend($depth)
    {
        return $depth ? descend($depth - 1) + 1 : spin(200000);
    }

    function case_deep()
    {
        descend(900);
    }

    // Values whose type keeps changing make the JIT leave its traces, and use its stubs.
    function case_mixed()
    {
        $values = [1, 2.5, '3', true, null];
        $object = new stdClass();
        for ($i = 0; $i < 20000; $i++) {
            $value = $values[$i % 5];
            $object->value = $value;
            $copies[$i % 7] = $value + $i;
        }
    }

    // Each piece of code is freed before the next is made, and is called by its number's caller.
    function caller_0($closure) { return $closure(); }
    function caller_1($closure) { return $closure(); }
    function caller_2($closure) { return $closure(); }

    function case_churn()
    {
        static $count = 0;
        $n = $count++ % 3;
        $code = "return new class { function work_$n() { return spin(20000); }
            function __invoke() { return \$this->work_$n(); } };";
        ("caller_$n")(eval($code));
    }

    foreach (array_slice($argv, 2) as $case) {
        for ($end = cpu_seconds() + $argv[1]; cpu_seconds() < $end;) {
            ("case_$case")();
        }
    }
    if (ini_get('opcache.enable_cli') && ini_get('opcache.jit_buffer_size')) {
        $jit = opcache_get_status(false)['jit'];
        exit($jit['on'] && $jit['buffer_free'] < $jit['buffer_size'] ? 0 : 1);
    }
}
