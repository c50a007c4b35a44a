grove_program_test(test_docs.py)
