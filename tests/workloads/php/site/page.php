<?php
// Copied to page_0.php, page_1.php and so on, with the digit in the place of each NUMBER.

class PageNUMBER
{
    public function render_NUMBER($rounds)
    {
        $total = 0;
        for ($i = 0; $i < $rounds; $i++) {
            $total += $i * $i % 7;
        }
        return $total;
    }
}

function heavy_NUMBER($page, $unit)
{
    return $page->render_NUMBER(6 * $unit);
}

function medium_NUMBER($page, $unit)
{
    return $page->render_NUMBER(3 * $unit);
}

function light_NUMBER($page, $unit)
{
    return $page->render_NUMBER($unit);
}

function serve_NUMBER()
{
    $page = new PageNUMBER();
    $unit = random_int(100000, 200000);
    $parts = ['heavy_NUMBER', 'medium_NUMBER', 'light_NUMBER'];
    shuffle($parts);
    foreach ($parts as $part) {
        $part($page, $unit);
    }
}
