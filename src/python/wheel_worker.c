// A wheel's tune-worker. Its body, src/tune_worker/main.c, is in the library: see Wheel.cmake.

int sch_tune_worker_main(int argc, char **argv);

int main(int argc, char **argv) {
    return sch_tune_worker_main(argc, argv);
}
