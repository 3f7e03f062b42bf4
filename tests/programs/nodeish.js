// JavaScript whose right stacks are known. The first argument names the case, and the second its CPU seconds.
"use strict";

const fs = require("fs");
const vm = require("vm");

const seconds = Number(process.argv[3]);

/** @returns {number} the process's CPU time, in seconds */
function cpu() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
}

/**
 * @param {() => unknown} work
 * @param {number} [duration]
 */
function repeat(work, duration = seconds) {
    for (const end = cpu() + duration; cpu() < end; ) work();
}

/** @param {number} s */
function leaf(s) {
    return (Math.imul(s ^ (s >>> 9), 17) + 3) & 0xffff; // in leaf
}

/** @param {number} s */
function middle(s) {
    return leaf(s) + 1; // in middle
}

function outer() {
    let s = 1;
    for (let i = 0; i < 20000; i++) s = middle(s); // in outer
    return s;
}

/**
 * @param {string} source
 * @param {string} filename
 * @returns {(argument?: unknown) => unknown}
 */
function compile(source, filename) {
    return vm.runInThisContext(source, { filename });
}

const SPIN = "{ let s = 1; for (let i = 0; i < 1e5; i++) s = (s * 31 + i) & 0xffff; return s; }";

/** @type {Record<string, () => unknown>} */
const cases = {
    chain: () => repeat(outer),
    namesakes() {
        const first = compile(`(function same() ${SPIN})`, "/first/a.js");
        const second = compile(`// \u{1f600}\r\n\r\n(function same() ${SPIN})`, "/second/b.js");
        const odd = compile(`(function größe日本() ${SPIN})`, "/c.js");
        repeat(() => [first(), second(), odd()]);
    },
    // Functions of one shape live and die, so each is put where an earlier one was.
    churn() {
        let number = 0;
        repeat(() => {
            number++;
            const inner = compile(`(function inner${number}() ${SPIN})`, "inner.js");
            const source = `(function outer${number}(f) { for (let i = 0; i < 60; i++) (() => f())(); })`;
            compile(source, "outer.js")(inner);
            compile("gc", "gc.js")();
        });
    },
    // The callers are optimized, and then discarded while they are on the stack.
    discarded() {
        const source = `(function (work) {
            const box = { busy: false }, keep = { value: 1 };
            function callee() { if (box.busy) { keep.value = "changed"; work(); } }
            function inlined() { callee(); return keep.value; }
            function caller() { return inlined(); }
            %NeverOptimizeFunction(callee); %PrepareFunctionForOptimization(inlined);
            %PrepareFunctionForOptimization(caller); caller(); caller();
            %OptimizeFunctionOnNextCall(caller); caller();
            box.busy = true;
            caller();
        })`;
        const work = () => {
            compile("(function () { %DeoptimizeNow(); })", "now.js")();
            repeat(outer);
        };
        compile(source, "discarded.js")(work);
    },
    threads() {
        const { Worker } = require("worker_threads");
        for (const name of ["left", "right"]) {
            const source = `function ${name}() ${SPIN}
                const end = process.cpuUsage().user + ${seconds * 1e6};
                while (process.cpuUsage().user < end) ${name}();`;
            new Worker(source, { eval: true });
        }
    },
    addon: () => repeat(() => require(process.argv[4]).callBack(outer)),
    regexp() {
        const text = "ab".repeat(500);
        repeat(() => /(a|b)*c/.test(text));
    },
    serve() {
        console.log("ready");
        while (fs.readSync(0, Buffer.alloc(100))) {
            repeat(outer);
            console.log("done");
        }
    },
};

cases[process.argv[2]]();
