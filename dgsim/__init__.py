"""dgsim"""
