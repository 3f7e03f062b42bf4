// Java whose right profile is known: 60, 30 and 10% of a thread's CPU, and then a call into zlib.
// With the argument "wait", it starts at a line on stdin and stays until that is closed.

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.zip.Deflater;

public class Split {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static int sink;

    static double cpu() {
        return THREADS.getCurrentThreadCpuTime() / 1e9;
    }

    static int mix(int value) {
        for (int i = 0; i < 100000; i++) value = value * 31 + i;
        return value;
    }

    static void spin(double seconds) {
        for (double end = cpu() + seconds; cpu() < end; ) sink = mix(sink);
    }

    static void sixty(double unit) {
        spin(6 * unit);
    }

    static void thirty(double unit) {
        spin(3 * unit);
    }

    static void ten(double unit) {
        spin(unit);
    }

    static void squeeze(byte[] data) {
        Deflater deflater = new Deflater(9);
        deflater.setInput(data);
        deflater.finish();
        deflater.deflate(new byte[2 * data.length + 64]);
        deflater.end();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] data = new byte[200000];

        // Only compiled methods have names.
        for (int call = 0; call < 400; call++) {
            sixty(0);
            thirty(0);
            ten(0);
            squeeze(new byte[0]);
        }
        if (arguments.length > 0) {
            System.out.println("ready");
            System.in.read();
        }
        for (int round = 0; round < 3; round++) {
            sixty(0.04);
            thirty(0.04);
            ten(0.04);
        }
        new Random(1).nextBytes(data);
        for (double end = cpu() + 0.15; cpu() < end; ) squeeze(data);
        System.out.println(ProcessHandle.current().pid());
        if (arguments.length > 0) System.in.readAllBytes();
    }
}
