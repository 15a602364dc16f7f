<?php
// Each request runs one of several pages. They differ only in a digit, so PHP puts each one's
// functions and names where another's were.

$page = random_int(0, 5);
require "page_$page.php";
("serve_$page")();
if (isset($_GET['reset']) && random_int(0, 3) == 0) {
    opcache_reset();
}
echo "served\n";
