bool RunOrder();

int main() { return RunOrder() ? 0 : 1; }
