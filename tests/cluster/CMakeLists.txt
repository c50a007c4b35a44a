grove_program_test(test_failover.py)
grove_program_test(test_fleets.py)
grove_program_test(test_forwarding.py)
grove_program_test(test_membership.py)
