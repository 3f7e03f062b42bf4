# Runs the scenes that its arguments name, or else each line of its input. Times are CPU seconds.
use utf8;
use List::Util 'first';
use Text::Wrap ();
use Time::HiRes qw(clock_gettime sleep CLOCK_THREAD_CPUTIME_ID);

sub cpu_time { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }

sub spin {
    my $end = cpu_time() + shift;
    while (cpu_time() < $end) { for (my $i = 0; $i < 3000; $i++) {} }
    return 0;
}

sub ready {}
sub warm_up { spin(0.1) }
sub sixty { spin(0.042) }
sub thirty { spin(0.021) }
sub ten { spin(0.007) }

sub split {
    for (1 .. 10) {
        sixty();
        thirty(); # the call of thirty
        ten();
    }
}

sub compare { spin(0.08) }
sub callback { my @pair = sort compare 1, 2 }

sub lines {
    my ($end, $i) = cpu_time() + 0.2;
    while (cpu_time() < $end) {
        $i = 0; 1 while $i++ < 20000; # the first costly line
        $i = 0; 1 while $i++ < 20000; # the second costly line
    }
}

sub descend { $_[0] ? descend($_[0] - 1) : spin(0.03) }
sub deep { descend(200) }
sub too_deep { descend(1100) }

sub fresh_code {
    for my $i (100 .. 199) {
        eval "sub outer_$i { inner_$i() } sub inner_$i { spin(0.001) }";
        &{"outer_$i"}();
        delete @main::{"outer_$i", "inner_$i"};
    }
}

sub a_1 { 1 }
sub a { a_1() + a_1() }
sub b_1 { 0 }
sub b { first { b_1() } 1, 2 }

sub churn {
    my $end = cpu_time() + 0.4;
    while (cpu_time() < $end) { for (1 .. 1000) { a(); b() } }
}

sub in_child { spin(0.05) }
sub forks { fork ? wait : (in_child(), exit) }
sub in_thread { spin(0.05) }
sub threads { require threads; threads::->create(\&in_thread)->join }
sub nap { sleep 0.1 }
sub hang { print "hanging\n"; sleep 1000 }

sub library {
    my $end = cpu_time() + 0.05;
    Text::Wrap::wrap('', '', 'some words ' x 200) while cpu_time() < $end;
}

package Drawing::Shape {
    sub make { bless([], shift)->area }
    sub area { sub { eval 'draw(); 1' }->() }
    sub draw { main::spin(0.04) }
    sub TIESCALAR { bless [] }
    sub FETCH { eval { 1 }; my @pair = sort { main::in_block() } 1, 2; 1 }
}

@Drawing::Square::ISA = 'Drawing::Shape';
sub names { Drawing::Square->make }
sub in_block { spin(0.04) }
sub nested { tie my $value, 'Drawing::Shape'; my $copy = $value }

$| = 1;
&$_() for @ARGV;
while (!@ARGV && defined(my $line = <STDIN>)) { chomp $line; &$line(); print "done\n" }
