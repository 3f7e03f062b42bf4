// JavaScript whose right profile is known: 60, 30 and 10% of the CPU, and then a call into zlib.
// With the argument "wait", it starts at a line on stdin and stays until that is closed.
"use strict";

const fs = require("fs");
const zlib = require("zlib");

/** @returns {number} the process's CPU time, in seconds */
function cpu() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
}

let sink = 0;

/** @param {number} end */
function sixty(end) {
    while (cpu() < end) for (let i = 0; i < 300000; i++) sink = (sink * 31 + i) & 0xffff;
}

/** @param {number} end */
function thirty(end) {
    while (cpu() < end) for (let i = 0; i < 300000; i++) sink = (sink * 37 + i) & 0xffff;
}

/** @param {number} end */
function ten(end) {
    while (cpu() < end) for (let i = 0; i < 300000; i++) sink = (sink * 41 + i) & 0xffff;
}

function split() {
    for (let round = 0; round < 3; round++) {
        sixty(cpu() + 0.24);
        thirty(cpu() + 0.12);
        ten(cpu() + 0.04);
    }
}

/** @param {Buffer} data */
function squeeze(data) {
    return zlib.deflateSync(data, { level: 9 });
}

function native() {
    const data = fs.readFileSync(__filename);
    for (const end = cpu() + 0.15; cpu() < end; ) squeeze(Buffer.concat(Array(200).fill(data)));
}

const waits = process.argv[2] === "wait";

if (waits) {
    console.log("ready");
    fs.readSync(0, Buffer.alloc(100));
}
split();
native();
console.log(process.pid);
if (waits) fs.readSync(0, Buffer.alloc(100));
