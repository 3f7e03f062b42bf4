"""Python whose right profile is known. Each argument names a scene to play; with none, lines on stdin do."""

import asyncio
import json
import os
import sys
import threading
import time
import zlib


def for_cpu(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield


def read_zeros():
    with open("/dev/zero", "rb", buffering=0) as zeros:
        for _ in for_cpu(0.05):
            zeros.read(1 << 20)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def sixty(unit):
    spin(6 * unit)


def thirty(unit):
    spin(3 * unit)


def ten(unit):
    spin(unit)


def split():
    for _ in range(4):
        sixty(0.0207)
        thirty(0.0207)
        ten(0.0207)


def squeeze(data):
    return zlib.compress(data, 9)


def native():
    data = os.urandom(100_000).hex().encode()
    for _ in for_cpu(0.1):
        squeeze(data)


def sort_key(item):
    spin(0.01)
    return item


def callback():
    sorted(range(8), key=sort_key)


def lines():
    for _ in for_cpu(0.15):
        pow(3, 20000)  # the first costly line
        # Some versions' tables take several steps to pass this.
        [].extend(
            (
                0,
                1,
            )
        )
        pow(3, 20000)  # the second costly line


def in_thread():
    spin(0.05)


def threads():
    started = [threading.Thread(target=in_thread) for _ in range(3)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def inner_generator():
    for _ in range(5):
        yield spin(0.01)


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())


async def inner_coroutine():
    for _ in range(5):
        await asyncio.sleep(0)
        spin(0.01)


async def outer_coroutine():
    await inner_coroutine()


def coroutines():
    asyncio.run(outer_coroutine())


class Shape:
    def área(self):
        面積()


def 面積():
    𠀀()


def 𠀀():
    spin(0.05)


def names():
    Shape().área()


def descend(depth):
    return descend(depth - 1) if depth else spin(0.03)


def deep():
    descend(900)


def too_deep():
    sys.setrecursionlimit(3000)
    descend(1500)


def in_child():
    spin(0.03)


def fork():
    if not os.fork():
        in_child()
        os._exit(0)
    os.wait()


def library():
    text = [{"key": list(range(50))}] * 200
    for _ in for_cpu(0.08):
        list(json.JSONEncoder(indent=1).iterencode(text))


def fresh_code():
    """Each pair of functions takes the memory of the last."""
    for number, _ in enumerate(for_cpu(0.2), 10000):
        space = {}
        source = (
            f"def inner_{number}():\n for _ in range(9000): pass\ndef outer_{number}(): inner_{number}()\n"
        )
        exec(compile(source, f"made_{number}.py", "exec"), space)
        space[f"outer_{number}"]()
        space.clear()


# Nearly all of the time in these goes to making and ending frames. Each name spells its only caller.
def a_1():
    pass


def a():
    a_1()


def b_1():
    yield


def b():
    for _ in b_1():
        pass


def c_1(_):
    pass


def c():
    list(map(c_1, "ab"))


def d_1():
    raise KeyError


def d():
    try:
        d_1()
    except KeyError:
        pass


def e_1(self):
    pass


def e(made=type("Made", (), {"__init__": e_1})):
    made()


def f_1_1():
    try:
        yield
    except KeyError:
        yield


def f_1():
    yield from f_1_1()


def f():
    generator = f_1()
    next(generator)
    generator.throw(KeyError)
    list(generator)


def churn():
    end = time.thread_time() + float(os.environ.get("CHURN_SECONDS", 0.5))
    while time.thread_time() < end:
        for _ in range(100):
            a(), b(), c(), d(), e(), f()


def spoilt():
    spin(0.05)


def spoil():
    """While spoilt() runs, its code has an object that is no string for a name."""
    import ctypes

    code, junk = spoilt.__code__, b"invented" * 9
    words = (ctypes.c_size_t * 22).from_address(id(code))
    found = [(i, word) for i, word in enumerate(words) if word in (id(code.co_name), id(spoilt.__qualname__))]
    for i, _ in found:
        words[i] = id(junk)
    spoilt()
    for i, word in found:
        words[i] = word


def touch():
    return b"\1" * (40 << 20)


def ask_kernel():
    for _ in range(3000):
        os.getppid()


def nap():
    time.sleep(0.05)


def hang():
    print("hanging", flush=True)
    threading.Event().wait()


def ready():
    pass


for scene in sys.argv[1:] or sys.stdin:
    globals()[scene.strip()]()
    print("done", flush=True)
