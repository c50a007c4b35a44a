grove_program_test(test_http.py)
grove_program_test(test_page.py)
grove_program_test(test_promtool.py)
grove_program_test(test_reload.py)
